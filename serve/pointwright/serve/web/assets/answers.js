// Draws a screenshot and the answers about it. Regions are corners, in pixels of the screenshot.

const CROP_SIDE = 720;
const SCREENSHOT_SIDE = 4096;
const OUTCOMES = { absent: "Not on the screen", unparsable: "No usable answer", error: "Failed" };
const byId = (id) => document.getElementById(id);
const whole = (bitmap) => [0, 0, bitmap.width, bitmap.height];

export function showScreenshot(bitmap) {
  paint(byId("screenshot"), bitmap, whole(bitmap), Math.min(SCREENSHOT_SIDE, Math.max(bitmap.width, bitmap.height)));
  byId("picture").hidden = false;
  byId("invitation").hidden = true;
  byId("about").textContent = `${bitmap.width} × ${bitmap.height} pixels`;
}

export function clearAnswers() {
  byId("marks").replaceChildren();
  byId("answers").replaceChildren();
}

export function showAnswers(bitmap, { results, calibrated }) {
  results.forEach((result, index) => {
    const card = describe(result, index + 1, calibrated);
    const region = result.zoom && outline(result.zoom.region, whole(bitmap));
    if (region) {
      byId("marks").prepend(region);
      showCrop(card.querySelector("figure"), bitmap, result.zoom);
    }
    if (result.point) {
      const point = mark("point", result.point, whole(bitmap));
      point.dataset.number = index + 1;
      byId("marks").append(point);
    }
    const choose = () => {
      for (const chosen of document.querySelectorAll(".chosen")) chosen.classList.remove("chosen");
      for (const each of [card, region]) each?.classList.add("chosen");
    };
    card.onpointerenter = card.onfocus = choose;
    byId("answers").append(card);
    if (!document.querySelector(".region.chosen") && region) choose();
  });
}

function describe({ instruction, point, status, confidence, zoom }, number, calibrated) {
  const card = byId("answer").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  card.classList.toggle("missing", !point);
  part(".number").textContent = number;
  part(".instruction").textContent = instruction;
  part(".outcome").textContent = point ? point.join(", ") : OUTCOMES[status];
  part("figure").hidden = !zoom;
  part(".confidence").hidden = confidence === null;
  if (confidence !== null) {
    part("meter").value = confidence;
    part(".confidence span").textContent = calibrated
      ? `Confidence ${Math.round(100 * confidence)}%`
      : `Confidence ${confidence.toFixed(2)}, not calibrated`;
  }
  return card;
}

function showCrop(figure, bitmap, { region, first, second }) {
  paint(figure.querySelector("canvas"), bitmap, region, CROP_SIDE);
  figure.querySelector(".crop").append(mark("first", first, region), second ? mark("point", second, region) : "");
  figure.querySelector("figcaption").textContent =
    `First look (dashed): ${first.join(", ")}. Zoomed: ${second ? second.join(", ") : "not found"}.`;
}

function paint(canvas, bitmap, [x0, y0, x1, y1], longerSide) {
  const [width, height] = [x1 - x0, y1 - y0];
  const scale = longerSide / Math.max(width, height);
  canvas.width = Math.max(1, Math.round(width * scale));
  canvas.height = Math.max(1, Math.round(height * scale));
  canvas.parentElement.style.setProperty("--aspect", canvas.width / canvas.height);
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(bitmap, x0, y0, width, height, 0, 0, canvas.width, canvas.height);
}

function shares([x, y], [x0, y0, x1, y1]) {
  return [`${(100 * (x - x0)) / (x1 - x0)}%`, `${(100 * (y - y0)) / (y1 - y0)}%`];
}

function mark(className, point, within) {
  const element = Object.assign(document.createElement("div"), { className });
  [element.style.left, element.style.top] = shares(point, within);
  return element;
}

function outline([x0, y0, x1, y1], screenshot) {
  const element = mark("region", [x0, y0], screenshot);
  [element.style.width, element.style.height] = shares([x1 - x0, y1 - y0], screenshot);
  return element;
}
