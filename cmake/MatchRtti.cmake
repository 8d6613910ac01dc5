# Compiles prewal without RTTI if RocksDB was, as its releases are by default.
# Neither setting suits both: with RTTI our classes refer to that of RocksDB's,
# and a RocksDB that has it may dynamic_cast them. Users' targets are not changed.
set(symbol_table --dynamic)
if(RocksDB_LIBRARY MATCHES "\\.a$")
  set(symbol_table --extern-only)
endif()
execute_process(
  COMMAND "${CMAKE_NM}" ${symbol_table} --defined-only "${RocksDB_LIBRARY}"
  OUTPUT_VARIABLE symbols ERROR_VARIABLE error RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "Cannot list the symbols of ${RocksDB_LIBRARY} with "
                      "${CMAKE_NM}, to see whether it has RTTI: ${status} ${error}")
endif()
if(NOT symbols MATCHES " _ZTIN[0-9A-Za-z_]+10EnvWrapperE")
  message(STATUS "RocksDB has no RTTI, so prewal is compiled with -fno-rtti")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
endif()
unset(symbols)
