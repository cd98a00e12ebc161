// Writes how many frames of JavaScript V8's own walker finds, and then enters the C library, after
// each way that V8's stubs have of moving a return address.
const counts = [];
Error.stackTraceLimit = Infinity;

function probe(enterLibrary) {
  Error.prepareStackTrace = (_, frames) => frames.filter((frame) => frame.getLineNumber()).length;
  counts.push(new Error().stack);
  Error.prepareStackTrace = undefined;
  enterLibrary();
}

function descend(depth, ...rest) {
  return depth > 0 ? descend.apply(null, [depth - 1, ...rest]) : probe(...rest);
}

function* generate() {
  yield;
  descend.bind(null, 2)(process.getgid);
}

descend(3, process.getuid);
[process.geteuid].forEach((call) => Reflect.apply(descend, null, [1, call]));
[...generate()];
try {
  [1, 2].sort(() => JSON.parse("{"));
} catch {
  descend.call(null, 5, process.getegid);
}
require("fs").writeFileSync(process.argv[2], counts.join("\n"));
