// One pass over a document. `survey` lists its controls; `placeFrame` carries a child frame's list into it.

const LARGEST_ICON = 120;
// A label is checked against the pixels later, and needs a control that looks like one.
const isRevealed = () => true;
const isOperated = () => false;

function scan(selectors) {
  const maskSelector = selectors.join(", ");
  const page = { floaters: [], texts: [], icons: [], masks: [], roots: [document] };
  page.isMasked = remember(
    (node) => Boolean(node) && (isPassword(node) || (maskSelector && node.matches(maskSelector)) || page.isMasked(parentOf(node))),
  );
  const found = findControls((node) => {
    if (node.nodeType === Node.TEXT_NODE) {
      const drawn = overlap(rectOf(node), clipInside(parentOf(node)));
      if (page.isMasked(parentOf(node))) page.masks.push(drawn);
      else if (area(drawn) && isDrawn(parentOf(node))) page.texts.push(node.data);
      return;
    }
    const style = styleOf(node);
    const drawn = () => overlap(rectOf(node), clipOf(node));
    if (node.shadowRoot) page.roots.push(node.shadowRoot);
    if (style.pointerEvents === "none") page.hasGhosts = true;
    if (style.position !== "static" && area(drawn())) page.floaters.push([node, drawn()]);
    if (node.hasAttribute("data-concept") && area(drawn())) page.icons.push(node.getAttribute("data-concept"));
    if (page.isMasked(node)) {
      if (style.visibility === "visible") page.masks.push(drawn());
      if (isPassword(node) && isDrawn(node) && area(rectOf(node))) page.hasPassword = true;
    } else if (node.matches("input, select, textarea") && area(drawn())) page.texts.push(builtInText(node), shownValue(node));
  });
  const isVeil = ([node, drawn]) => node.matches(":modal") || (area(drawn) > 0.9 * area(VIEWPORT) && isVeilFill(styleOf(node)));
  page.isVeiled = page.floaters.some(isVeil);
  return { ...page, ...found, ...findSecrets(page.roots, selectors), phrasesOf: remember((record) => phrasesIn(record, page.isMasked)) };
}

function phrasesProblem(phrases, page) {
  for (const text of phrases.flatMap((phrase) => phrase.nodes)) {
    const holder = closest(parentOf(text), (step) => styleOf(step).display !== "contents");
    const lines = linesOf(text).filter((line) => width(line) > 1);
    // An ellipsis cuts the lines short; only the whole rectangle shows how long the text is.
    if (width(overlap(rectOf(text), clipInside(holder))) < width(rectOf(text)) - 1.5) return "clipped";
    for (const line of lines.slice(0, 3)) {
      const problem = inkProblem(holder, line, clipInside(holder), page.floaters);
      if (problem) return problem;
    }
  }
  return null;
}

function describe(node, page) {
  const face = faceOf(node);
  if (!face) return null;
  const { role, isField, picture, unseen, phrases, text } = wordsOf(node, face, page.isMasked);
  const lettering = !isField && phrases.length ? largest(phrases.flatMap((phrase) => phrase.nodes).flatMap(linesOf)) : null;

  let rect = outline(face);
  if (lettering && page.isWrapper(node)) {
    const isInner = (other) => other !== node && within(rectOf(other), middle(rect)) && holds(node, other);
    if (page.controls.some(isInner)) rect = lettering; // Its middle belongs to a control inside it.
  }
  let [box, problem] = judge(face, rect, page.floaters);
  const glyph = !isField && !text && (picture && area(rectOf(picture)) ? overlap(rectOf(picture), rect) : rect);
  problem ??= phrasesProblem(phrases, page) ?? (glyph ? inkProblem(face, glyph, clipOf(face), page.floaters) : null);
  if (!problem && !phrases.length && area(box) < 0.9 * area(rect)) problem = "clipped";

  if (problem === "covered" && page.isVeiled) problem = "behind a dialog";

  const isSmall = Math.max(width(rect), height(rect)) <= LARGEST_ICON;
  const spoken = node.ariaLabel || !text ? withoutShortcut(unseen) : text;
  const element = {
    role, text, box, problem,
    name: spoken !== text && page.hintsAtSecret(spoken) ? text : spoken,
    form: isField ? "field" : text || !(isSmall || face.querySelector("svg")) ? "label" : "icon",
    ink: lettering ?? (glyph || box),
    states: statesOf(node),
    concept: face.querySelector("[data-concept]")?.getAttribute("data-concept") ?? null,
    ...recordOf(node, page, !problem),
  };
  const isSecret = page.isMasked(node) || page.repeatsSecret(`${text} ${element.record_title}`) || (spoken && !element.name);
  if (isSecret) return { ...element, problem: problem === "offscreen" ? problem : "masked", name: "", text: "", record_title: null };
  return element;
}

// The phrase that a row, card or list item goes by, unless that is the control's own.
function titleOf(record, control, phrasesOf) {
  const phrases = phrasesOf(record).filter((phrase) => phrase.text.length > 1 && phrase.text.length <= LONGEST_NAME);
  const under = (phrase, accepts) => closest(parentOf(phrase.nodes[0]), (step) => step === record || accepts(step)) !== record;
  const title =
    phrases.find((phrase) => under(phrase, (step) => step.matches(TITLES))) ??
    phrases.find((phrase) => /\p{L}/u.test(phrase.text) && !under(phrase, (step) => declaredRole(step) === "button"));
  return title && !holds(control, title.nodes[0]) ? title : null;
}

function recordOf(node, page, checked) {
  const isRecord = (step) => step.matches(RECORDS);
  for (let record = closest(parentOf(node), isRecord); record; record = closest(parentOf(record), isRecord)) {
    const title = titleOf(record, node, page.phrasesOf);
    if (!title) continue;
    return {
      record_title: checked && phrasesProblem([title], page) ? null : title.text,
      record_text: spell(page.phrasesOf(record)).slice(0, 400),
      in_row: record.matches("tr, [role=row]"),
    };
  }
  return { record_title: null, record_text: "", in_row: false };
}

function withPage(selectors, work) {
  const page = scan(selectors);
  return JSON.stringify(withEverythingHittable(page.hasGhosts ? page.roots : [], () => work(page)));
}

const survey = (selectors) =>
  withPage(selectors, (page) => ({
    elements: page.controls.map((node) => describe(node, page)).filter(Boolean),
    text: page.texts.map(tidy).join("\n"),
    icons: page.icons,
    masks: page.masks.filter(area),
    used_masks: page.usedMasks,
    has_password: Boolean(page.hasPassword),
    width: innerWidth,
    scale: devicePixelRatio,
  }));

// `inner` is null for a frame that could not be read. What it shows is then unknown, so it is masked.
const placeFrame = (owner, selectors, inner) =>
  withPage(selectors, (page) => {
    const outer = rectOf(owner);
    const drawn = overlap(outer, clipOf(owner));
    const nothing = { elements: [], text: "", icons: [], masks: [] };
    if (!isDrawn(owner) || !area(outer) || page.isMasked(owner)) return nothing;
    if (!inner || (isTurned(owner) && inner.masks.length)) return { ...nothing, masks: [drawn].filter(area) };
    const inside = insideOf(owner);
    const fit = [1, height(outer) / owner.offsetHeight / (width(outer) / owner.offsetWidth)].map((skew) => (skew * width(inside)) / inner.width);
    const place = (rect) => rect.map((value, index) => inside[index % 2] + value * fit[index % 2]);
    const elements = inner.elements.map((element) => {
      const ink = place(element.ink);
      if (element.problem === "offscreen") return element;
      const [box, problem] = judge(owner, place(element.box), page.floaters);
      if (problem === "offscreen") return { ...element, problem };
      const unseen = isTurned(owner) ? "turned" : (problem ?? inkProblem(owner, ink, clipOf(owner), page.floaters));
      return { ...element, box, ink, problem: element.problem ?? unseen };
    });
    return { ...inner, elements, masks: inner.masks.map((mask) => overlap(place(mask), drawn)).filter(area) };
  });
