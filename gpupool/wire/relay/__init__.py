"""The process that carries a ring over the network. The same code runs at both ends.

The two rings mirror each other, position for position. A sender frees room only when the far reader
has, so its ring is at once the credit and the store of what may have to be sent again.
"""
