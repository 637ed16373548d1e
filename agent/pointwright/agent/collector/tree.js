// The page as it is drawn: through shadow roots and slots. Rectangles are [left, top, right, bottom] in CSS pixels.

const remember = (compute) => {
  const known = new Map();
  return (key) => {
    let value = known.get(key);
    if (value === undefined) known.set(key, (value = compute(key)));
    return value;
  };
};

const { TEXT_NODE, ELEMENT_NODE } = Node;
const isText = (node) => node.nodeType === TEXT_NODE;
const styleOf = remember((node) => getComputedStyle(node));
const displayOf = remember((node) => styleOf(node).display);
const parentOf = remember((node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null);
const closest = (node, accepts) => {
  while (node && !accepts(node)) node = parentOf(node);
  return node;
};
const holds = (outer, node) => closest(node, (step) => step === outer) !== null;

const corners = ({ left, top, right, bottom }) => [left, top, right, bottom];
const width = (rect) => Math.max(0, rect[2] - rect[0]);
const height = (rect) => Math.max(0, rect[3] - rect[1]);
const area = (rect) => width(rect) * height(rect);
const middle = (rect) => [(rect[0] + rect[2]) / 2, (rect[1] + rect[3]) / 2];
const within = (rect, point) => rect[0] <= point[0] && point[0] <= rect[2] && rect[1] <= point[1] && point[1] <= rect[3];
const overlap = (a, b) => [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];
const union = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])];
const largest = (rects) => rects.reduce((best, rect) => (area(rect) > area(best) ? rect : best), [0, 0, 0, 0]);

const range = document.createRange();
const measurable = (node) => (isText(node) ? (range.selectNodeContents(node), range) : node);
const rectOf = remember((node) => corners(measurable(node).getBoundingClientRect()));

// One line comes in several pieces where the writing direction changes.
function linesOf(node) {
  const lines = [];
  for (const piece of [...measurable(node).getClientRects()].map(corners)) {
    const last = lines.at(-1);
    if (last && height(overlap(last, piece)) > 0.8 * height(piece)) lines.push(union(lines.pop(), piece));
    else lines.push(piece);
  }
  return lines;
}

const opacityOf = remember((node) => (node ? styleOf(node).opacity * opacityOf(parentOf(node)) : 1));
const isDrawn = remember((node) => {
  const boxed = closest(node, (step) => displayOf(step) !== "contents");
  return styleOf(node).visibility === "visible" && opacityOf(node) > 0.1 && boxed.checkVisibility();
});

const SEALED = new Set(["select", "textarea", "iframe", "canvas", "noscript"]);
const isLaidOut = (node) => isText(node) || (node.nodeType === ELEMENT_NODE && displayOf(node) !== "none");

const childrenOf = remember((node) => {
  const name = node.localName;
  if (SEALED.has(name) || (name === "svg" && !node.querySelector("a, text, [role], foreignObject"))) return [];
  const children = name === "slot" ? node.assignedNodes() : [];
  if (children.length) return children.filter(isLaidOut);
  // Stepping through siblings is several times faster than iterating over `childNodes`.
  for (let child = (node.shadowRoot ?? node).firstChild; child; child = child.nextSibling) if (isLaidOut(child)) children.push(child);
  return children;
});

// Calls `visit` on every element and text that is laid out, and goes no deeper where it returns false.
function walk(node, visit) {
  const descend = (step) => visit(step) !== false && !isText(step) && childrenOf(step).forEach(descend);
  if (isLaidOut(node)) descend(node);
}
