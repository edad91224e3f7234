"""The compiler: graph -> `fusion` -> `lowering` -> `schedule` -> `phases` -> `kernels` and `driver` -> `llvm`."""
