prewal_add_test(ecosystem
  SOURCES c_api_test.cc layout_test.cc manual_test.cc metrics_test.cc
          monitoring_test.cc recovery_log_test.cc sandbox_test.cc
  LIBRARIES test_db test_real_volume)
target_compile_definitions(ecosystem_test PRIVATE
  PREWAL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(PREWAL_WITH_LEVELDB)
  target_link_libraries(ecosystem_test PRIVATE prewal_leveldb_env)
  target_compile_definitions(ecosystem_test PRIVATE PREWAL_WITH_LEVELDB)
endif()
