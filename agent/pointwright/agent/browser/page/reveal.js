// What a person could read by scrolling. Nothing else may reach a model.

const NOWHERE = [0, 0, 0, 0];
const LEAST_CONTRAST = 12; // Of 255.

function scrollRange(scroller, view, style, [acrossFree, downFree]) {
  const [spareX, spareY] = [scroller.scrollWidth - scroller.clientWidth, scroller.scrollHeight - scroller.clientHeight];
  // Where scrolling starts at the far end, its offset is negative.
  const before = (offset, spare, reversed) => (offset < 0 || (reversed && !offset) ? spare + offset : offset);
  const left = before(scroller.scrollLeft, spareX, style.direction === "rtl" || style.flexDirection === "row-reverse");
  const top = before(scroller.scrollTop, spareY, style.flexDirection === "column-reverse");
  const [x, y] = [acrossFree ? [left, spareX - left] : [0, 0], downFree ? [top, spareY - top] : [0, 0]];
  return [view[0] - x[0], view[1] - y[0], view[2] + x[1], view[3] + y[1]];
}

const pageReach = remember(() => {
  const styles = [document.documentElement, document.body ?? document.documentElement].map(styleOf);
  const ruling = styles.find((style) => style.overflow !== "visible") ?? styles[0];
  const free = [ruling.overflowX, ruling.overflowY].map((overflow) => !/hidden|clip/.test(overflow));
  return scrollRange(document.scrollingElement ?? document.documentElement, VIEWPORT, { direction: styles[1].direction }, free);
});

const reachOf = (node) => (containerOf(node) || positionOf(node) !== "fixed" ? reachInside(containerOf(node)) : VIEWPORT);

const reachInside = remember((node) => {
  if (!node || node === document.documentElement) return pageReach();
  if (!clipsItsContent(node)) return reachOf(node);
  const [style, outer] = [styleOf(node), reachOf(node)];
  const shown = overlap(outer, clipRect(node));
  return area(shown) ? scrollRange(node, shown, style, [style.overflowX, style.overflowY].map((each) => /auto|scroll/.test(each))) : NOWHERE;
});

function canReach(rect, reach) {
  const shared = overlap(rect, reach);
  return width(shared) > 1 && height(shared) > 1;
}

// [red, green, blue, alpha], for a colour in any notation.
const rgbaOf = remember((colour) => {
  if (colour.startsWith("rgb")) return [...colour.match(/[\d.]+/g).map(Number), 1].slice(0, 4);
  const pen = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { fillStyle: colour });
  pen.fillRect(0, 0, 1, 1);
  return [...pen.getImageData(0, 0, 1, 1).data].map((value, index) => (index < 3 ? value : value / 255));
});
const blend = (top, under) => under.map((value, index) => value + (top[index] - value) * top[3]);

// Null over a picture, where any colour may be legible.
const backdropOf = remember((node) => {
  if (!node) {
    const scheme = `${styleOf(document.documentElement).colorScheme} ${document.querySelector("meta[name=color-scheme]")?.content}`;
    const isDark = /dark/.test(scheme) && (!/light/.test(scheme) || matchMedia("(prefers-color-scheme: dark)").matches);
    return isDark ? [18, 18, 18] : [255, 255, 255];
  }
  if (styleOf(node).backgroundImage !== "none") return null;
  const fill = rgbaOf(styleOf(node).backgroundColor);
  const under = fill[3] === 1 ? [0, 0, 0] : backdropOf(parentOf(node));
  return under && blend(fill, under);
});

// Light words often lie on a neighbour, such as a photograph or a sliding highlight.
function liesOnSomething(node) {
  const isPainted = (part) => PICTURES.includes(part.localName) || part instanceof SVGGeometryElement || hasFill(styleOf(part));
  for (let step = node; step && rgbaOf(styleOf(step).backgroundColor)[3] < 1; step = parentOf(step)) {
    if (["::before", "::after"].some((part) => hasFill(getComputedStyle(step, part)))) return true;
    const neighbours = [...(parentOf(step)?.children ?? [])].filter((other) => other !== step && within(rectOf(other), middle(rectOf(node))));
    if (neighbours.some((other) => isPainted(other) || other.querySelector(PICTURES.join()))) return true;
  }
  return false;
}

const standsOut = remember((node) => {
  const [style, backdrop] = [styleOf(node), backdropOf(node)];
  const isDrawing = node instanceof SVGElement;
  if (isDrawing && (style.stroke !== "none" || style.fill.startsWith("url"))) return true;
  if (isDrawing && (style.fill === "none" || style.fillOpacity <= 0.1)) return false;
  const ink = rgbaOf(isDrawing ? style.fill : style.webkitTextFillColor);
  if (!backdrop && (ink[3] > 0.1 || closest(node, (step) => styleOf(step).backgroundClip === "text"))) return true;
  if (backdrop && blend(ink, backdrop).some((value, index) => Math.abs(value - backdrop[index]) >= LEAST_CONTRAST)) return true;
  return style.textShadow !== "none" || parseFloat(style.webkitTextStrokeWidth) > 0 || (ink[3] > 0.1 && liesOnSomething(node));
});

const facingOf = (node) => (node ? Math.sign(new DOMMatrix(styleOf(node).transform).m33) * facingOf(parentOf(node)) : 1);

// Filters, clipping paths, masks and a card's turned back hide an element without changing its box.
const isWipedOut = remember((node) => {
  if (!node) return false;
  const { filter, clipPath, maskImage, contain, backfaceVisibility } = styleOf(node);
  const isFaded = filter !== "none" && /opacity\(0(\.0\d*)?\)|blur\(\d\d+/.test(filter);
  const isCutAway = clipPath !== "none" && /^(circle|ellipse)\(0(px|%)|^polygon\(([^,]+)(, \3)+\)|^inset\(.*\b100%/.test(clipPath);
  const isMasked = maskImage !== "none" && /^\w+-gradient\((rgba\([\d, ]+, 0\)[^,]*(, )?)+\)$/.test(maskImage);
  const isContained = contain !== "none" && /paint|strict|content/.test(contain) && !area(rectOf(node));
  return isFaded || isCutAway || isMasked || isContained || (backfaceVisibility === "hidden" && facingOf(node) < 0) || isWipedOut(parentOf(node));
});

// A closed `details` and `content-visibility` skip an element's own text, though the element itself is drawn.
const skipsItsText = (node) => styleOf(node).contentVisibility === "hidden" || (node.localName === "details" && !node.open);
const showsText = remember((node) => standsOut(node) && !isWipedOut(node) && !skipsItsText(node));
const isRevealed = (text) => canReach(rectOf(text), reachInside(parentOf(text))) && showsText(parentOf(text)) && !isDotted(parentOf(text));
const isDotted = remember((node) => styleOf(node).webkitTextSecurity !== "none");

// A field's value or placeholder has no text node to measure.
function showsBuiltInText(node) {
  if (parseFloat(styleOf(node).fontSize) < 4) return false;
  return node.placeholder && !node.value ? rgbaOf(getComputedStyle(node, "::placeholder").color)[3] > 0.1 : showsText(node);
}

const liesAt = (floater, point, other) => within(floater.rect, point) && !holds(floater.node, other) && !holds(other, floater.node);

// Under something opaque that scrolls along with it. Out of view there is no hit test, so it waits until it is in view.
function isBuried(text, lids) {
  const [holder, point] = [parentOf(text), middle(rectOf(text))];
  const over = lids.filter((lid) => within(lid.rect, point) && !holds(lid.node, holder));
  const inner = over.filter((lid) => holds(holder, lid.node));
  const whole = inner.filter((lid) => area(overlap(lid.rect, rectOf(text))) > 0.9 * area(rectOf(text)));
  if (over.length === inner.length && !whole.length && !isSunk(holder)) return false;
  if (!within(clipInside(holder), point)) return true;
  return probe(holder, point) === "covered" || whole.some((lid) => holds(lid.node, topmostAt(point)));
}

// The same for a lid beside the text, from the layout alone, so that the answer does not change with scrolling.
const lidsIn = remember((parent) => childrenOf(parent).filter((child) => !isText(child) && positionOf(child) === "absolute" && !isSunk(child) && isLid(child)));
function isUnderNeighbour(text) {
  const hides = (lid) => !holds(lid, text) && area(overlap(rectOf(lid), rectOf(text))) > 0.9 * area(rectOf(text));
  const isFlat = (node) => positionOf(node) === "static" && styleOf(node).zIndex === "auto";
  const holder = parentOf(text);
  return lidsIn(holder).some(hides) || (Boolean(parentOf(holder)) && lidsIn(parentOf(holder)).some(hides) && isFlat(holder));
}

const isSunk = remember((node) => Boolean(node) && (styleOf(node).zIndex < 0 || isSunk(parentOf(node))));
const staysPut = remember((node) => Boolean(node) && (/fixed|sticky/.test(positionOf(node)) || staysPut(parentOf(node))));
const isLid = (node) => !staysPut(node) && isDrawn(node) && (PICTURES.includes(node.localName) || rgbaOf(styleOf(node).backgroundColor)[3] === 1);
