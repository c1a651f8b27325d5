# AArch64, for probes.awk. The result is the first operand.

function decode(op, count,    i, memory, number, shape) {
  if (op ~ /^(b|bl|b\.?(eq|ne|cs|cc|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)|b\..*|[ct]bn?z)$/) {
    if (op != "b" && op != "bl") kind = "BRANCH"
    target = operand[count]
    return
  }
  for (i = 1; i <= count; i++) {
    if (operand[i] ~ /^\[/) memory = i
    number = operand[i]
    if (!sub(/^[{]? ?[vqsdz]/, "", number) || number !~ /^[0-9]/) continue
    if (i == 1 && op !~ /^st/) sets = number + 0
    if (i > 1 || op ~ /^fml[as]/) reads = reads " " number + 0
  }
  # Apple's assembly has the shape after the operation, as in fmla.4s. SVE has at least 4 lanes.
  shape = op " " operand[1]
  if (reads sets != "" || shape ~ / [{]? ?[vqsdz][0-9]/)
    lanes = shape ~ / s[0-9]|\[[0-9]/ ? 1 : shape ~ / d[0-9]|\.2s/ ? 2 : 4

  if (op ~ /^[suf]div/) kind = "DIVISION"
  else if (op ~ /^f(add|sub|mul|ml[as]|n?m(add|sub)|rint|cvtl?2?($|\.))/ && shape ~ / d[0-9]|\.2?d/) kind = "IN_DOUBLE"
  else if (op ~ /^f(add|sub|ml[as]|n?m(ad|sub|sb))/) kind = "ADDITION"

  if (!memory || op !~ /^(ld|st)/ || operand[memory] ~ /:|@/) return
  address = operand[memory]
  writes = op ~ /^st/
  floats = op ~ /^ld1r/ ? 1 : lanes ? lanes : shape ~ / x/ ? 2 : 1
  if (op ~ /^(ld|st)n?p/) floats *= 2
  gsub(/\[|\]|!|#/, "", address)
  if (sub(/, *z[0-9].*/, "", address)) kind = "GATHER"
  sub(/, *mul vl/, "", address)
  if (address ~ /^z/) address = ""
}

# It keeps three registers on the stack, beyond the 128 bytes that Apple lets a function use there.
function probe(place,    part, parts) {
  print "\tstp x16, x17, [sp, #-160]!\n\tstr x15, [sp, #16]"
  parts = split(address, part, / *, */)
  if (parts == 1) print "\tmov x15, " part[1]
  else if (part[2] ~ /^[xw]/) print "\tadd x15, " address
  else if (parts) print "\tmov x15, " part[1] "\n\tmov x16, #" part[2] "\n\tadd x15, x15, x16"
  if (is_apple) {
    sub(/\+/, "@PAGE+", place)
    print "\tadrp x16, " place
    sub(/@PAGE/, "@PAGEOFF", place)
    print "\tadd x16, x16, " place
  } else {
    print "\tadrp x16, " place "\n\tadd x16, x16, :lo12:" place
  }
  if (parts) print "\tldr x17, [x16, #8]\n\tstp x15, x17, [x16, #8]"
  print "\tldr x17, [x16]\n\tadd x17, x17, #1\n\tstr x17, [x16]"
  print "\tldr x15, [sp, #16]\n\tldp x16, x17, [sp], #160"
}
