# Each test runs through truestack, and a last one reports what they found.
cmake_minimum_required(VERSION 3.17)
project(twice C ASM)
enable_testing()

add_compile_options(-g)  # For source lines.
add_library(twice SHARED twice.S)
set_target_properties(twice PROPERTIES LINKER_LANGUAGE C)
add_executable(twice_test twice_test.c)
target_link_libraries(twice_test twice)

find_program(TRUESTACK truestack REQUIRED)
set(RUNS ${CMAKE_BINARY_DIR}/audit)

foreach(number 0 21)
  add_test(NAME twice_${number}
           COMMAND ${TRUESTACK} audit --collect ${RUNS} -- $<TARGET_FILE:twice_test> ${number})
  set_tests_properties(twice_${number} PROPERTIES FIXTURES_REQUIRED audit)
endforeach()

add_test(NAME audit_start COMMAND ${CMAKE_COMMAND} -E rm -rf ${RUNS})
add_test(NAME audit_report COMMAND ${TRUESTACK} audit -i ${RUNS} --html audit.html)
set_tests_properties(audit_start PROPERTIES FIXTURES_SETUP audit)
set_tests_properties(audit_report PROPERTIES FIXTURES_CLEANUP audit)
