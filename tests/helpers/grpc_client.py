"""Translates with tensorflow-serving-api's stubs alone: grpc_client.py ADDRESS SENTENCE..."""

import sys

import grpc
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

stub = prediction_service_pb2_grpc.PredictionServiceStub(grpc.insecure_channel(sys.argv[1]))
for sentence in sys.argv[2:]:
    tensor = {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": 1}]},
        "string_val": [sentence.encode()],
    }
    request = predict_pb2.PredictRequest(model_spec={"name": "nmt"}, inputs={"seq_input": tensor})
    print(stub.Predict(request, timeout=30).outputs["seq_output"].string_val[0].decode())
