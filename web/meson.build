# The vinci program as WebAssembly, for one command in each instance. scripts/package web builds it.
executable(
  'vinci',
  [sources, cli_sources, 'host.c', 'qsort.c'],
  include_directories: root,
  c_args: ['-msimd128', '-DVINCI_DATA_FOLDER="/"'],
  dependencies: libraries,
  link_args: [
    # At higher levels, Binaryen takes minutes over the whole module.
    '-O1',
    '-sMODULARIZE',
    '-sEXPORT_NAME=createVinci',
    '-sENVIRONMENT=worker',
    '-sEXPORTED_FUNCTIONS=_main,_malloc',
    '-sEXPORTED_RUNTIME_METHODS=callMain,FS,ENV',
    '-sINVOKE_RUN=0',
    '-sEXIT_RUNTIME',
    '-sWASM_ASYNC_COMPILATION=0',
    '-sWASM_BIGINT',
    '-sTOTAL_STACK=8MB',
    '-sINITIAL_MEMORY=32MB',
    '-sALLOW_MEMORY_GROWTH',
    '-sMAXIMUM_MEMORY=2GB',
  ],
)
