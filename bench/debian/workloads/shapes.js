// Classes, closures, exceptions, generators, patterns and promises, with loops hot enough to compile.
class Point {
  constructor(x, y) {
    this.x = x;
    this.y = y;
  }
  get length() {
    return Math.hypot(this.x, this.y);
  }
}
function* points(count) {
  for (let i = 0; i < count; i++) yield new Point(i % 17, i % 5);
}
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
const sorted = [...points(500)].sort((a, b) => a.length - b.length);
const text = JSON.stringify(sorted).replace(/"(\w)":/g, (_, name) => `"${name.toUpperCase()}":`);
try {
  JSON.parse(text.slice(1));
} catch (error) {
  Promise.resolve(fibonacci(22)).then((sum) => console.log(error.name, sum, text.length));
}
