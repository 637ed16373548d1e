// What a control is called, what it belongs to, and the signature by which a ref knows it again.

const LONGEST_UNSEEN = [40, 5]; // Characters and words. A name for an icon fits, and an instruction hardly does.
const LONGEST_VALUE = 1000;
const MOST_OPTIONS = 300;
const HEADINGS = "h1, h2, h3, h4, h5, h6, legend, caption, [role=heading]";

// Frameworks listen on whole panes, which are no controls.
const isOperated = (node) =>
  node.getAttribute("draggable") === "true" || ((kept.clickable.has(node) || node.onclick) && area(rectOf(node)) < 0.1 * area(VIEWPORT) && !node.querySelector("a, button, input"));
const isControl = (node) => declaredRole(node) || looksClickable(node);
const isReadable = remember((text) => isLegible(text) && isRevealed(text));

function namesOf(node, face) {
  const { role, text, unseen } = wordsOf(node, face, isPassword);
  const picture = node.querySelector("img[alt]:not([alt='']), [aria-label], [title], svg title");
  const marked = [node, picture].flatMap((part) => ["aria-label", "alt", "title"].map((name) => part?.getAttribute(name)));
  const stated = withoutShortcut(tidy(marked.find(Boolean) ?? (picture?.localName === "title" ? picture.textContent : node.placeholder)));
  const isShort = stated.length <= LONGEST_UNSEEN[0] && stated.split(" ").length <= LONGEST_UNSEEN[1];
  const isPrompting = text === tidy(node.placeholder) && node.ariaLabel;
  const fits = stated && isShort && (!hasWords(text) || isPrompting || (node.ariaLabel && stated.toLowerCase().includes(text.toLowerCase())));
  const name = (fits ? stated : text).slice(0, 200);
  return { role, name, others: [text, unseen].filter((other) => other && other !== name && other.length <= 200) };
}

// The first words under an element that belong to no control, or with `ofControls` those that do.
function firstWords(root, ofControls) {
  let found = "";
  walk(root, (node) => {
    if (found) return false;
    if (node.nodeType === Node.TEXT_NODE) found = hasWords(node.data) && isReadable(node) ? tidy(node.data) : "";
    else return node === root || ofControls || !(declaredRole(node) || node.localName === "label");
  });
  return found.slice(0, LONGEST_NAME);
}

const headingsIn = remember((parent) => {
  const before = new Map();
  let heading = "";
  for (const child of parent.querySelector(HEADINGS) ? parent.children : []) {
    before.set(child, heading);
    if (child.matches(HEADINGS)) heading = firstWords(child, true) || heading;
  }
  return before;
});
const captionOf = remember((node) => firstWords(node, false));
const recordPhrases = remember((record) => phrasesIn(record, isPassword));
const recordAround = remember((node) => node && (node.matches(RECORDS) && node.localName !== "fieldset" ? node : recordAround(parentOf(node))));

// The title of its row, or else the nearest heading before it, or the first words of what holds it.
function contextOf(node) {
  const record = recordAround(parentOf(node));
  const title = record && titleOf(record, node, recordPhrases);
  if (title) return title.text;
  for (let step = node, parent; (parent = parentOf(step)) && step !== document.body; step = parent) {
    const words = headingsIn(parent).get(step) || (parent !== document.body && captionOf(parent));
    if (words) return words;
  }
  return "";
}

// What the page itself tells rows apart by, though it may draw them alike.
const keysOf = remember((node) => {
  if (!node || node === document.body) return "";
  const own = node.getAttributeNames().filter((name) => /^(href|action|formaction|data-(.*-)?(id|key|sku))$/.test(name));
  return keysOf(parentOf(node)) + own.map((name) => node.getAttribute(name)).join("|");
});
const rowText = remember((record) => spell(recordPhrases(record)));

// `twinned`: another control has the same name and context, so the whole row counts. A lone one may sit by a clock.
function signatureOf(node, { role, name, context, states }, twinned) {
  const around = twinned ? (recordAround(parentOf(node)) ?? (parentOf(node) === document.body ? null : parentOf(node))) : null;
  const place = around ? rowText(around) : recordAround(parentOf(node)) ? context : context.replace(/\d+:\d\d:\d\d/g, "");
  return [role, name, states.join(), place, keysOf(node)];
}

function identify(node, face = faceOf(node) ?? node) {
  return { ...namesOf(node, face), context: contextOf(node), states: statesOf(node) };
}

function valueOf(node) {
  if (isPassword(node)) return null;
  if (node.localName === "select") return [...node.selectedOptions].map((option) => option.label).join(", ");
  if (node.localName === "input" && node.type === "file") return [...node.files].map((file) => file.name).join(", ");
  if (node.matches("textarea, input") && !["button", "checkbox", "radio"].includes(INPUT_ROLES[node.type] ?? "") || node.type === "color") return node.value;
  return node.isContentEditable ? node.innerText.replace(/\n$/, "") : (node.ariaValueText ?? node.ariaValueNow);
}

const choices = (node) => [...node.options].filter((option) => !option.hidden && styleOf(option).display !== "none");
const focused = remember(() => {
  let node = document.activeElement;
  while (node?.shadowRoot?.activeElement) node = node.shadowRoot.activeElement;
  return node;
});

// As Python's `Control` takes it, from `role` on.
function controlRow(node, known, rect, inView, more = []) {
  const states = [...known.states, ...more, ...(node === focused() ? ["focused"] : [])];
  if (isPassword(node)) states.push("password", ...(node.value ? ["filled"] : []));
  const options = node.localName === "select" ? choices(node).slice(0, MOST_OPTIONS).map((option) => option.label.slice(0, 200)) : [];
  const value = FIELD_ROLES.includes(known.role) || node.localName === "input" ? valueOf(node) : null;
  return [known.role, known.name, rect, inView, states, value?.slice(0, LONGEST_VALUE) ?? null, known.context, options, known.others, Boolean(recordAround(parentOf(node)))];
}

const placeNow = () => `${window.navigation?.currentEntry?.key} ${location.pathname}`;
