// Which elements of a document are controls, where they are drawn, and what they say.

// `visit` is called on every element and every text that is laid out.
function findControls(visit) {
  const [controls, pointers] = [[], []];
  walk(document.documentElement, (node) => {
    if (isText(node)) return void (node.data.trim() && visit(node));
    visit(node);
    if (declaredRole(node)) controls.push(node);
    else if (node.localName === "label" && node.control?.checkVisibility() === false) controls.push(node.control);
    else if (looksClickable(node)) pointers.push(node);
  });
  // Something merely clickable counts, unless it is part of a real control, its label or its bare wrapper.
  const around = new Set();
  for (const control of controls) closest(parentOf(control), (step) => around.has(step) || !around.add(step));
  const hasOwnWords = (node) => node !== document.body && phrasesIn(node, (part) => declaredRole(part) || part.control).length;
  const isPlain = (node) => !node.control && !closest(node, declaredRole) && (!around.has(node) || hasOwnWords(node));
  return { controls: [...new Set([...controls, ...pointers.filter(isPlain)])], isWrapper: (node) => around.has(node) };
}

const hasPointer = remember((node) => styleOf(node).cursor === "pointer");
const looksClickable = (node) =>
  node.hasAttribute("onclick") || isOperated(node) || (hasPointer(node) && parentOf(node) && !hasPointer(parentOf(node)));

// What a person takes for the control. A custom checkbox hides its input and draws its label.
function faceOf(node) {
  const visible = (part) => isDrawn(part) && area(rectOf(part)) > 4 && !isSqueezedAway(part);
  if (visible(node)) return node;
  const liesOverItsPicture = () =>
    Math.min(width(rectOf(node)), height(rectOf(node))) > 8 && visible(parentOf(node)) && styleOf(node).visibility === "visible";
  if (node.localName === "select") return isOperated(node) && liesOverItsPicture() ? node : undefined;
  if (!["checkbox", "radio", "file"].includes(node.type)) return undefined;
  return [...node.labels].find(visible) ?? (liesOverItsPicture() ? node : undefined);
}

function outline(face) {
  if (displayOf(face) !== "inline" || PICTURES.includes(face.localName)) return rectOf(face);
  // The rectangle around a wrapped link has other things in its middle, so its longest line stands for it.
  const blocks = [...face.children].filter((child) => styleOf(child).display !== "inline" || PICTURES.includes(child.localName));
  const line = largest(linesOf(face));
  return blocks.map(rectOf).filter((rect) => height(rect) > height(line) || !area(line)).reduce(union, area(line) ? line : rectOf(face));
}

// `text` is drawn on it or on its label. `unseen` is what only its markup calls it.
function wordsOf(node, face, isMasked) {
  const role = declaredRole(node) ?? "button";
  const isField = FIELD_ROLES.includes(role);
  const picture = face.querySelector("svg, img");
  const unseen = tidy(node.ariaLabel || unseenName(node));
  let phrases = isField || face !== node ? labelPhrases(node, role, isMasked) : ownPhrases(node, isMasked);
  // A number on an icon is a badge, not its name.
  if (picture && (node.ariaLabel || node.title) && !/\p{L}/u.test(spell(phrases))) phrases = [];
  if (isField && !phrases.length && !unseen) phrases = phrasesBeside(node, role, isMasked);
  phrases = leading(phrases);
  const lastResort = () => (unseen ? "" : node.localName === "select" ? shownValue(node) : isField ? "" : symbolOn(node));
  const text = withoutShortcut(tidy(spell(phrases) || builtInText(node) || lastResort())).replace(/(?<=.)\s*[:*]+$/, "");
  return { role, isField, picture, unseen, phrases, text };
}

const statesOf = (node) => [
  ...["disabled", "checked"].filter((state) => node.matches(`:${state}`)),
  ...["disabled", "checked", "expanded", "selected"].filter((state) => node.getAttribute(`aria-${state}`) === "true"),
  ...(opensMenu(node) ? ["haspopup"] : []),
];

// Where a frame's own viewport is drawn. The ratio of drawn to laid-out size takes in every transform above it.
function insideOf(owner) {
  const [outer, style] = [rectOf(owner), styleOf(owner)];
  const stretch = [width(outer) / owner.offsetWidth, height(outer) / owner.offsetHeight];
  return ["Left", "Top", "Right", "Bottom"].map((side, index) => {
    const edge = parseFloat(style[`padding${side}`]) + parseFloat(style[`border${side}Width`]);
    return outer[index] + (index < 2 ? edge : -edge) * stretch[index % 2];
  });
}
