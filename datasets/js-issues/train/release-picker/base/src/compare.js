function parse(version) {
  const [, core, pre] = /^v?([\d.]+)(?:-(.+))?$/.exec(version);
  return { core: core.split("."), pre: pre?.split(".") };
}

function compareParts(left, right) {
  for (let at = 0; at < Math.min(left.length, right.length); at++) {
    if (left[at] !== right[at]) return left[at] < right[at] ? -1 : 1;
  }
  return left.length - right.length;
}

export function compareVersions(a, b) {
  const [left, right] = [parse(a), parse(b)];
  const order = compareParts(left.core, right.core);
  if (order !== 0) return order;
  if (left.pre && right.pre) return compareParts(left.pre, right.pre);
  return Number(!left.pre) - Number(!right.pre);
}
