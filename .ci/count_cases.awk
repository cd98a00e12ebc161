# Prints how many test cases in JUnit reports passed, failed and were skipped.
BEGIN { RS = "<testcase " }
FNR == 1 { next }  # What comes before a report's first case.
/<failure|<error/ { failed++; next }
/<skipped|result="skipped"|status="notrun"/ { skipped++; next }
{ passed++ }
END { print passed + 0, failed + 0, skipped + 0 }
