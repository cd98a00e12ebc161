function factorial(n) { return n < 2 ? 1 : n * factorial(n - 1) }
{
  gsub(/[^a-z]+/, " ")
  for (i = 1; i <= NF; i++) counts[toupper($i)]++
}
END {
  for (word in counts) if (word ~ /^[A-M]/) printf "%-12s %5.2f\n", word, sqrt(counts[word])
  print factorial(12)
}
