"""An operator forks on an engine thread, and the before-fork handler waits for that very operator.

A plain script, because these releases need Python 3.6. Buggy: mxnet 1.0.0.post3. Fixed: 1.0.0.post2.
"""

import os

import mxnet as mx


class Forking(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        pid = os.fork()
        if pid == 0:
            os._exit(0)
        os.waitpid(pid, 0)
        self.assign(out_data[0], req[0], in_data[0])


@mx.operator.register("forking")
class ForkingProperties(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        return Forking()


assert mx.nd.Custom(mx.nd.ones((2,)), op_type="forking").asnumpy().tolist() == [1, 1]
