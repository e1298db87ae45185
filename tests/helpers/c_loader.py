"""Runs an export with the C++ loader that TF Serving uses, without importing tensorflow.

c_loader.py VERSION_DIR INPUT_NODE OUTPUT_NODE SENTENCE...
"""

import ctypes
import importlib.util
import sys
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

STRING, STRING_BYTES = 7, 24
library = ctypes.CDLL(
    str(Path(importlib.util.find_spec("tensorflow").origin).with_name("libtensorflow_cc.so.2"))
)


class Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


def call(name, *arguments, returns=c_void_p):
    function = getattr(library, name)
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


def check():
    if call("TF_GetCode", status, returns=c_int):
        sys.exit(call("TF_Message", status, returns=c_char_p).decode())


def strings_of(tensor, count):
    data = call("TF_TensorData", tensor).value
    return [c_void_p(data + STRING_BYTES * index) for index in range(count)]


folder, input_node, output_node, *sentences = (argument.encode() for argument in sys.argv[1:])
status, graph, count = call("TF_NewStatus"), call("TF_NewGraph"), len(sentences)
tags = (c_char_p * 1)(b"serve")
session = call(
    "TF_LoadSessionFromSavedModel",
    call("TF_NewSessionOptions"),
    None,
    folder,
    tags,
    1,
    graph,
    None,
    status,
)
check()

fed = call("TF_AllocateTensor", STRING, (c_int64 * 1)(count), 1, c_size_t(STRING_BYTES * count))
for string, sentence in zip(strings_of(fed, count), sentences):
    call("TF_StringInit", string)
    call("TF_StringCopy", string, sentence, c_size_t(len(sentence)))
source, target = (
    Output(call("TF_GraphOperationByName", graph, node), 0) for node in (input_node, output_node)
)
fetched, byref = c_void_p(), ctypes.byref
call(
    "TF_SessionRun",
    session,
    None,
    byref(source),
    byref(fed),
    1,
    byref(target),
    byref(fetched),
    1,
    None,
    0,
    None,
    status,
)
check()

for string in strings_of(fetched, count):
    size = call("TF_StringGetSize", string, returns=c_size_t)
    sys.stdout.buffer.write(ctypes.string_at(call("TF_StringGetDataPointer", string), size) + b"\n")
assert "tensorflow" not in sys.modules
