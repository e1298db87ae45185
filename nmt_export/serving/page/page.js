// Text only ever enters the page as text nodes, so markup in a sentence stays text.

const NO_HYPOTHESIS = -1e9;
const MOST_DETAILED_BYTES = 2000; // attention grows with the square of a paragraph's length
const MOST_CELLS = 40000;
const AT_ONCE = 6; // requests, as many as a browser sends to one server
const PROBLEMS = {
  bad_options: "The start or the terms cannot be used. Terms need a single sentence, and both must be short.",
  too_long: "The text is too long to translate. Break it into shorter lines.",
  untokenized: "This model needs its text tokenized as in training, and this text is not.",
  unknown_phrase: "The model's vocabulary cannot spell the start or one of the terms.",
  unmet: "No translation was found that has the start and all of the terms.",
  clipped: "Only the beginning of the text was translated.",
  unfinished: "The translation was cut off at the model's length limit.",
};

const $ = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let models = [];
let underWay = new AbortController();
let shown = null; // {asked, model, paragraphs: [{text, row, beam}]}; a blank line has no row

// ---- Asking the server

async function fetchJson(path, request) {
  let response, reply;
  try {
    response = await fetch(path, request);
    reply = await response.json();
  } catch {
    throw new Error("The server did not answer. Check that it is running, then try again.");
  }
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

async function predict(model, signature, row, signal) {
  const path = `v1/models/${encodeURIComponent(model.name)}/versions/${model.version}:predict`;
  const body = JSON.stringify({ signature_name: signature, instances: [row] });
  return (await fetchJson(path, { method: "POST", body, signal })).predictions[0];
}

async function translateParagraph(model, text, options, signal) {
  const row = model.guided ? { seq_input: text, options: options.join("\n") } : text;
  // A paragraph that is too large with its attention may still be translated without.
  if (model.detailedSignature && new Blob([text]).size <= MOST_DETAILED_BYTES) {
    try {
      const detailed = await predict(model, model.detailedSignature, row, signal);
      if (detailed.status !== "too_long") return detailed;
    } catch (error) {
      if (error.status !== 400) throw error;
    }
  }
  return predict(model, model.plainSignature, row, signal);
}

async function translate(model, asked, signal) {
  const paragraphs = asked.text.split("\n").map((text) => ({ text, row: null, beam: 0 }));
  const waiting = paragraphs.filter(({ text }) => text.trim());
  const [first] = waiting;
  if (asked.terms.length && waiting.length > 1) {
    throw new Error("Terms can be required of one sentence at a time. Remove the other lines.");
  }
  const plain = model.rawText ? ["raw_text=true"] : [];
  const steered = [...plain, ...asked.terms.map((term) => `require=${term}`)];
  if (asked.prefix) steered.push(`prefix=${asked.prefix}`);

  async function work() {
    while (waiting.length) {
      const paragraph = waiting.shift();
      const options = paragraph === first ? steered : plain;
      paragraph.row = await translateParagraph(model, paragraph.text, options, signal);
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return paragraphs;
}

// ---- The form

const chosenModel = () => models.find(({ name }) => name === $("model").value);

function readForm() {
  const guided = chosenModel()?.guided;
  return {
    text: $("text").value,
    prefix: guided ? $("prefix").value.trim() : "",
    terms: guided ? $("require").value.split(";").map((term) => term.trim()).filter(Boolean) : [],
  };
}

function languageNames(codes) {
  try {
    const names = new Intl.DisplayNames(["en"], { type: "language", fallback: "none" });
    const found = codes.map((code) => names.of(code));
    if (found.every(Boolean)) return found;
  } catch {
    // The training files' suffixes need not be languages.
  }
  return [`Source (${codes[0]})`, `Target (${codes[1]})`];
}

function showModel() {
  const model = chosenModel();
  const [source, target] = languageNames(model.languages);
  document.title = $("title").textContent = `${source} to ${target}`;
  $("source-language").textContent = source;
  $("target-language").textContent = target;
  [$("text").lang, $("translation").lang] = model.languages;
  $("hint").textContent = model.rawText
    ? "Ordinary text: a sentence, or several paragraphs."
    : `One sentence a line. This model takes ${model.inputForm}.`;
  $("steering").hidden = !model.guided;
}

// Models and versions change while the page is open.
async function listModels(signal) {
  const chosen = $("model").value;
  models = await fetchJson("models.json", { signal });
  $("model").replaceChildren(...models.map(({ name }) => new Option(name, name, false, name === chosen)));
  $("model-choice").hidden = models.length === 1;
  showModel();
  if (chosen && chosen !== $("model").value) throw new Error(`The server no longer has the model ${chosen}.`);
}

function clearResult() {
  underWay.abort();
  underWay = new AbortController();
  shown = null;
  $("origin").hidden = $("details").hidden = true;
  ["translation", "progress", "problems"].forEach((id) => $(id).replaceChildren());
  $("result").ariaBusy = "false";
  document.body.classList.remove("stale");
}

function showProblem(text) {
  $("problems").append(element("p", {}, text));
}

function noteChanges() {
  if (!shown) return;
  const stale = JSON.stringify(readForm()) !== JSON.stringify(shown.asked);
  document.body.classList.toggle("stale", stale);
  $("progress").textContent = stale ? "You have changed the request since this translation." : "";
}

async function submit(event) {
  event.preventDefault();
  clearResult();
  if (!$("text").value.trim()) {
    showProblem("Type or paste something to translate.");
    $("text").focus();
    return;
  }
  const { signal } = underWay;
  $("result").ariaBusy = "true";
  $("progress").textContent = "Translating…";
  try {
    await listModels(signal);
    const [model, asked] = [chosenModel(), readForm()];
    const paragraphs = await translate(model, asked, signal);
    if (signal.aborted) return;
    clearResult();
    shown = { asked, model, paragraphs };
    showResult();
  } catch (error) {
    if (signal.aborted) return;
    clearResult();
    showProblem(error.message);
  }
}

// ---- The result

const translated = () => shown.paragraphs.filter(({ row }) => row);
const chosenParagraph = () => translated()[$("paragraph").selectedIndex];

// `pattern` has one group, so every second part is a match.
function marked(text, pattern) {
  return text.split(pattern).map((part, index) => (index % 2 ? element("mark", {}, part) : part));
}

const withUnknownMarked = (text) => marked(text, /(<unk>)/);

function unknownWords() {
  const tokens = translated().flatMap(({ row }) =>
    (row.source_known ?? []).flatMap((known, place) => (known ? [] : row.source_tokens[place])));
  const words = shown.model.subwords ? tokens.map((token) => token.replace(/^▁|@@$/g, "")) : tokens;
  return [...new Set(words)].filter(Boolean);
}

function showOrigin() {
  const { asked, model } = shown;
  const steering = [
    ...(asked.prefix ? [`beginning with “${asked.prefix}”`] : []),
    ...asked.terms.map((term) => `requiring “${term}”`),
  ];
  $("origin-model").textContent = `By ${[model.name, `version ${model.version}`, ...steering].join(", ")}, from:`;

  const unknown = unknownWords();
  const longestFirst = [...unknown].sort((a, b) => b.length - a.length);
  const any = longestFirst.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");
  const pattern = model.subwords ? `(${any})` : `(?<![\\p{L}\\p{N}])(${any})(?![\\p{L}\\p{N}])`;
  const text = unknown.length ? marked(asked.text, new RegExp(pattern, "iu")) : [asked.text];
  $("origin-text").replaceChildren(...text);
  $("unknown").textContent = unknown.length ? `Unknown to the model: ${unknown.join(", ")}` : "";
  $("origin").hidden = false;
}

function showTranslation() {
  const lines = shown.paragraphs.map(({ row, beam }) => row?.beams[beam] ?? "");
  $("translation").replaceChildren(...withUnknownMarked(lines.join("\n")));
}

function showResult() {
  const several = translated().length > 1;
  translated().forEach(({ row }, index) => {
    const place = several ? `Paragraph ${index + 1}: ` : "";
    if (row.status !== "ok") showProblem(place + (PROBLEMS[row.status] ?? row.status));
  });
  const choices = translated().map(({ text }, index) => new Option(`${index + 1}. ${text.slice(0, 40)}`));
  $("paragraph").replaceChildren(...choices);
  $("paragraph-choice").hidden = !several;
  $("details").hidden = translated().every(({ row }) => row.scores[0] <= NO_HYPOTHESIS);
  showOrigin();
  showTranslation();
  showBeams();
  noteChanges();
}

function showBeams() {
  const paragraph = chosenParagraph();
  const { beams, scores } = paragraph.row;
  $("beams").replaceChildren();
  beams.forEach((text, beam) => {
    if (scores[beam] <= NO_HYPOTHESIS) return;
    const choice = element("input", { type: "radio", name: "beam", checked: beam === paragraph.beam });
    choice.onchange = () => {
      paragraph.beam = beam;
      showTranslation();
      showAttention(paragraph);
    };
    const score = element("span", { className: "score" }, scores[beam].toFixed(3));
    const words = element("span", { className: "text", dir: "auto" }, ...withUnknownMarked(text));
    $("beams").append(element("label", {}, choice, score, words));
  });
  showAttention(paragraph);
}

function label(token, scope, known) {
  const text = known ? token : element("mark", {}, token);
  return element("th", { scope, title: token }, element("span", {}, text));
}

function whyNoAttention(row, beam) {
  if (!row.source_tokens && shown.model.detailedSignature) {
    return "This paragraph is too long for a heat map, or for its unknown words to be marked.";
  }
  if (!row.attention) return "This model gives no attention.";
  return row.lengths[beam] * row.source_lengths > MOST_CELLS ? "This paragraph is too long for a heat map." : "";
}

function showAttention({ row, beam }) {
  $("no-attention").textContent = whyNoAttention(row, beam);
  $("heat-map").hidden = Boolean($("no-attention").textContent);
  if ($("heat-map").hidden) return;

  const source = row.source_tokens.slice(0, row.source_lengths);
  const columns = source.map((token, place) => label(token, "col", row.source_known?.[place] ?? true));
  const target = row.tokens[beam].slice(0, row.lengths[beam] + row.finished[beam]);
  const lines = target.map((token, time) => {
    const cells = source.map((word, place) => {
      const weight = row.attention[beam][time][place];
      const cell = element("td", { title: `${word} → ${token}: ${weight.toFixed(3)}` });
      cell.style.background = `rgba(11, 98, 196, ${weight})`;
      return cell;
    });
    return element("tr", {}, label(token, "row", token !== "<unk>"), ...cells);
  });
  const head = element("thead", {}, element("tr", {}, element("th", {}), ...columns));
  $("attention").replaceChildren(head, element("tbody", {}, ...lines));
}

// ---- Events

$("form").onsubmit = submit;
$("form").oninput = noteChanges;
$("form").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
};
$("model").onchange = () => {
  clearResult();
  showModel();
};
$("paragraph").onchange = showBeams;
listModels().catch((error) => showProblem(error.message));
