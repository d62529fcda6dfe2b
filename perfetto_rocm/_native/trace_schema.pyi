# A serialized FileDescriptorProto, which setup.py cuts from the perfetto package's.
FILE_DESCRIPTOR: bytes
