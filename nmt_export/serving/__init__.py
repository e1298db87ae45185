"""A server with TensorFlow Serving's protocols, for exports of either format.

A request passes from `rest` or `rpc` to `service`, is cut into slices by `plans`, admitted by
`admission` and run in `lanes`. Only `rpc`, `proto_tensors` and `config_file` need TensorFlow.
"""
