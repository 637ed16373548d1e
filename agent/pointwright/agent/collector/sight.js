// Whether a rectangle of an element can be seen: clipping, and whatever is painted over it.

const VIEWPORT = [0, 0, visualViewport.width, visualViewport.height];
const PICTURES = ["img", "svg", "canvas", "video", "iframe", "embed", "object"];

const holdsFixed = (style) =>
  ["transform", "translate", "scale", "rotate", "filter", "perspective"].some((name) => style[name] !== "none") ||
  /paint|layout|strict|content/.test(style.contain);

const positionOf = remember((node) => styleOf(node).position);
const overflows = remember((node) => styleOf(node).overflow === "visible");

// The nearest ancestor that can clip an element. For a positioned one, that is its containing block.
const containerOf = remember((node) => {
  const position = positionOf(node);
  const anchors = (step) => holdsFixed(styleOf(step)) || (position === "absolute" && positionOf(step) !== "static");
  if (position !== "fixed" && position !== "absolute") return parentOf(node);
  return node.matches(":modal, :popover-open") ? null : closest(parentOf(node), anchors);
});

const clipOf = remember((node) => clipInside(containerOf(node)));

function clipsItsContent(node) {
  if (overflows(node) || ["inline", "contents"].includes(displayOf(node))) return false;
  return node !== document.body || styleOf(document.documentElement).overflow !== "visible"; // Or it scrolls the page.
}

function clipRect(node) {
  const [[left, top, right, bottom], style] = [rectOf(node), styleOf(node)];
  const [x, y] = [style.overflowX !== "visible", style.overflowY !== "visible"];
  return [x ? left : -Infinity, y ? top : -Infinity, x ? right : Infinity, y ? bottom : Infinity];
}

const clipInside = remember((node) => {
  if (!node || node === document.documentElement) return VIEWPORT;
  return clipsItsContent(node) ? overlap(clipOf(node), clipRect(node)) : clipOf(node);
});

const isTurned = remember((node) => {
  if (!node) return false;
  const style = styleOf(node);
  const { a, b, c, d } = new DOMMatrix(style.transform);
  return Math.abs(b) + Math.abs(c) > 0.001 || a < 0 || d < 0 || parseFloat(style.rotate) || isTurned(parentOf(node));
});

const hasFill = (style) =>
  !/^rgba\(.*, 0\)$|\/ 0\)$/.test(style.backgroundColor) || style.backgroundImage !== "none" || style.backdropFilter !== "none";

const isVeilFill = (style) => /^rgba\(.*, 0\.\d+\)$|\/ 0\.\d+\)$/.test(style.backgroundColor) || (hasFill(style) && style.opacity < 1);

function paintsAt(node, point) {
  if (opacityOf(node) < 0.05) return false;
  if (hasFill(styleOf(node)) || PICTURES.includes(node.localName) || node instanceof SVGGeometryElement) return true;
  const decorations = ["::before", "::after"].map((part) => getComputedStyle(node, part));
  if (decorations.some((style) => style.content !== "none" && hasFill(style) && style.opacity > 0.05)) return true;
  const inner = node.shadowRoot?.elementsFromPoint(...point).filter((part) => part !== node && holds(node, part)) ?? [];
  const texts = [...node.childNodes].filter((child) => child.nodeType === Node.TEXT_NODE && child.data.trim());
  return inner.some((part) => paintsAt(part, point)) || texts.some((text) => within(rectOf(text), point));
}

// "shown", "covered", or "outside" where the element's shape does not reach the point.
function probe(node, point) {
  const root = node.getRootNode();
  const own = (hit) => holds(node, hit) || [...(node.labels ?? [])].some((label) => holds(label, hit));
  if (own(root.elementFromPoint(...point))) return "shown";
  const stack = root.elementsFromPoint(...point);
  const depth = stack.findIndex(own);
  if (depth < 0) return "outside";
  const wraps = (hit) => hit.shadowRoot && holds(hit, node);
  return stack.slice(0, depth).some((hit) => !wraps(hit) && paintsAt(hit, point)) ? "covered" : "shown";
}

// Why `ink`, the part of an element that tells what it is, cannot be seen whole; or null.
function inkProblem(node, ink, clip, floaters) {
  const shown = overlap(ink, clip);
  // A line's rectangle is taller than its letters, so a little may be cut there.
  if (width(shown) < width(ink) - 1.5 || height(shown) < height(ink) * 0.85) return "clipped";
  const [x, y] = middle(shown);
  const [dx, dy] = [Math.max(0, width(shown) / 2 - 2), height(shown) / 4];
  for (const point of [[x - dx, y - dy], [x + dx, y + dy]]) {
    const found = probe(node, point);
    if (found === "covered") return found;
    if (found === "outside" && !isTurned(node)) return "clipped";
  }
  return floatsOver(node, shown, 0.08, floaters) ? "covered" : null;
}

// A few probes would miss a small overlay, so each positioned element is probed where it meets the rectangle.
function floatsOver(node, rect, share, floaters) {
  return floaters.some(([floater, drawn]) => {
    const shared = overlap(rect, drawn);
    if (area(shared) <= share * area(rect) || holds(floater, node) || holds(node, floater)) return false;
    return floater.inert ? paintsAt(floater, middle(shared)) : probe(node, middle(shared)) === "covered";
  });
}

// The part of `rect` that is in view, and why it is no fit target, if it is not.
function judge(node, rect, floaters) {
  const box = overlap(rect, clipOf(node));
  if (!area(box)) return [rect, "offscreen"];
  if (area(box) < area(rect) / 2) return [box, "clipped"];
  if (Math.min(width(box), height(box)) < 5) return [box, "tiny"];
  const hidden = probe(node, middle(box)) !== "shown" || floatsOver(node, box, 0.25, floaters);
  return [box, hidden ? "covered" : null];
}

// Hit tests pass through `pointer-events: none`, though such an element still paints over others.
function withEverythingHittable(roots, work) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("*:not(#a#b#c), *:not(#a#b#c)::before, *:not(#a#b#c)::after { pointer-events: auto !important }");
  roots.forEach((root) => root.adoptedStyleSheets.push(sheet));
  try {
    return work();
  } finally {
    roots.forEach((root) => root.adoptedStyleSheets.pop());
  }
}
