// What a control is called, what it belongs to, and the signature by which a ref knows it again.

const LONGEST_UNSEEN = [40, 5]; // Characters and words. A name for an icon fits, and an instruction hardly does.
const LONGEST_VALUE = 1000;
const SHORTEST_PASSWORD = 4;
const MOST_OPTIONS = 300;
const SMALL_BLOCK = 30; // Elements.
const CAPTION_GAP = 40; // Pixels. Words further below a control say nothing about it.
const [WORDS, LETTERS] = [/[\p{L}\p{N}]/u, /\p{L}/u];
const HEADINGS = "h1, h2, h3, h4, h5, h6, legend, caption, [role=heading]";

// Frameworks listen on whole panes, which are no controls.
const isOperated = (node) =>
  node.localName === "select" ||
  node.getAttribute("draggable") === "true" ||
  ((kept.clickable.has(node) || node.onclick) && area(rectOf(node)) < 0.1 * area(VIEWPORT) && !node.querySelector("a, button, input"));
const isControl = (node) => declaredRole(node) || looksClickable(node);

function namesOf(node, face) {
  const { role, isField, unseen, phrases, text: said } = wordsOf(node, face, isPassword);
  const text = phrases.length || said !== tidy(builtInText(node)) || showsBuiltInText(node) ? said : "";
  if (hasWords(text) && !node.placeholder) return { role, name: text.slice(0, 200), others: unseen && unseen !== text && unseen.length <= 200 ? [unseen] : [] };
  const picture = node.querySelector("img[alt]:not([alt='']), [aria-label], [title], svg title");
  const marked = [node, picture].flatMap((part) => ["aria-label", "alt", "title"].map((name) => part?.getAttribute(name)));
  const fallback = isField ? node.placeholder || node.labels?.[0]?.querySelector("img")?.alt : unseen;
  const stated = withoutShortcut(tidy(marked.find(Boolean) ?? fallback));
  const isShort = stated.length <= LONGEST_UNSEEN[0] && stated.split(" ").length <= LONGEST_UNSEEN[1];
  const isPrompting = text === tidy(node.placeholder) && node.ariaLabel;
  const fits = stated && isShort && (!hasWords(text) || isPrompting);
  const name = (fits ? stated : text).slice(0, 200);
  return { role, name, others: [text, unseen].filter((other) => other && other !== name && other.length <= 200) };
}

// The first readable text under an element that matches `pattern`. It stops there, since measuring text is slow.
function firstText(root, pattern, skips = () => false) {
  let found = null;
  walk(root, (node) => {
    if (found) return false;
    if (!isText(node)) return node === root || !skips(node);
    if (pattern.test(node.data) && isReadable(node) && !isUnderNeighbour(node)) found = node;
  });
  return found;
}

// With the texts that touch it, since a framework gives "Order " and "12" a node each.
const phraseAround = remember((text) => {
  const line = closest(parentOf(text), (step) => displayOf(step) !== "inline") ?? parentOf(text);
  const isApart = (part) => (displayOf(part) !== "inline" || declaredRole(part)) && !holds(part, text);
  return (phrasesIn(line, isApart).find((phrase) => phrase.nodes.includes(text))?.text ?? "").slice(0, LONGEST_NAME);
});

// A heading or bold words, or else the first words. An amount or a date names no row.
const titleTextOf = remember((record) => {
  const isButton = (part) => declaredRole(part) === "button";
  for (const part of record.querySelectorAll(TITLES)) {
    const text = firstText(part, LETTERS);
    if (text) return text;
  }
  return firstText(record, LETTERS, isButton) ?? firstText(record, WORDS, isButton);
});

const headingsIn = remember((parent) => {
  const before = new Map();
  let heading = "";
  for (const child of parent.querySelector(HEADINGS) ? parent.children : []) {
    before.set(child, heading);
    const text = child.matches(HEADINGS) && firstText(child, WORDS);
    if (text) heading = phraseAround(text);
  }
  return before;
});
const captionOf = remember((node) => firstText(node, WORDS, (part) => declaredRole(part) || part.localName === "label"));
const recordAround = remember((node) => node && (node.matches(RECORDS) && node.localName !== "fieldset" ? node : recordAround(parentOf(node))));

// The title of its row, or else the nearest heading before it, or the first words of what holds it.
function contextOf(node) {
  const record = recordAround(parentOf(node));
  const title = record && titleTextOf(record);
  if (title && !holds(node, title)) return phraseAround(title);
  for (let step = node, parent; (parent = parentOf(step)) && step !== document.body; step = parent) {
    const heading = headingsIn(parent).get(step);
    if (heading) return heading;
    const caption = parent !== document.body && captionOf(parent);
    if (caption && rectOf(caption)[1] < rectOf(node)[3] + CAPTION_GAP) return phraseAround(caption);
  }
  return "";
}

// What the page itself tells rows apart by, though it may draw them alike.
const keysOf = remember((node) => {
  if (!node || node === document.body) return "";
  const own = node.getAttributeNames().filter((name) => /^(href|action|formaction|data-(.*-)?(id|key|sku))$/.test(name));
  return keysOf(parentOf(node)) + own.map((name) => node.getAttribute(name)).join("|");
});
const linesIn = remember((record) => phrasesIn(record, isPassword).map((phrase) => phrase.text));

// Its row, or else the nearest part of the page that has words of its own.
function blockAround(node) {
  const block = recordAround(parentOf(node)) ?? closest(parentOf(node), (step) => step === document.body || captionOf(step));
  return block === document.body ? null : block;
}

const leadsSomewhere = (node) => /^(?!#?$|javascript:)/.test(node.getAttribute("href") ?? "");

// The words that tell a control from others. `company` is "twins" if others had its name and context, "namesakes" if
// others had its name, or "none". Only among namesakes is a row's title known to be enough.
function surroundingsOf(node, { role, context }, company) {
  if (company === "twins") return blockAround(node) ? linesIn(blockAround(node)) : [context];
  const block = company === "none" && !FIELD_ROLES.includes(role) && !leadsSomewhere(node) && blockAround(node);
  // A detail pane shows one record after another. A whole page has too much else that changes.
  const showsOneRecord = block && (block.matches(RECORDS) || (block.getElementsByTagName("*").length <= SMALL_BLOCK && !block.querySelector("h1")));
  return showsOneRecord ? linesIn(block) : [context];
}

const signatureOf = (node, known, company) => ({
  role: known.role,
  name: known.name,
  state: known.states.join(),
  "link or key": keysOf(node),
  surroundings: surroundingsOf(node, known, company),
});

// A clock or a counter may run beside a control, unless its number could be all that tells that control from another.
function readsTheSame(before, now, company) {
  if (before === now) return true;
  if (company === "twins" || before.replace(/\d+/g, "0") !== now.replace(/\d+/g, "0")) return false;
  const withoutTime = (text) => text.replace(/\d+:\d\d:\d\d/g, "");
  const shows = (node) => /\d/.test(node.textContent) && now.includes(tidy(node.textContent));
  return withoutTime(before) === withoutTime(now) || (company === "none" && tickingElements().some(shows));
}

// The first part of its signature that no longer holds. The pointer's arrival often opens a menu or shows a tooltip,
// so once it is `pointedAt` its state may change and words may be added. Around a lone control they always may.
function changedPart({ node, company, signature }, pointedAt = false) {
  const now = signatureOf(node, identify(node), company);
  const [lines, linesNow] = [signature.surroundings, now.surroundings];
  const isStillThere = (line, index) =>
    pointedAt || company === "none" ? linesNow.some((other) => readsTheSame(line, other, company)) : readsTheSame(line, linesNow[index], company);
  const holdsStill = {
    surroundings: (pointedAt || company === "none" || lines.length === linesNow.length) && lines.every(isStillThere),
    ...(pointedAt && { state: true, name: now.name.includes(signature.name) }),
  };
  return Object.keys(now).find((part) => !(holdsStill[part] ?? now[part] === signature[part]));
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

function readableValue(node) {
  if (node.matches("input, textarea")) return !node.value || INPUT_ROLES[node.type] || showsBuiltInText(node) ? valueOf(node) : null;
  let hidesWords = false;
  if (node.isContentEditable) walk(node, (part) => void (hidesWords ||= isText(part) && hasWords(part.data) && !isReadable(part)));
  return hidesWords ? spell(phrasesIn(node, isPassword)) : valueOf(node);
}

const choices = (node) => [...node.options].filter((option) => !option.hidden && styleOf(option).display !== "none");
const focused = remember(() => {
  let node = document.activeElement;
  while (node?.shadowRoot?.activeElement) node = node.shadowRoot.activeElement;
  return node;
});

// Python hides the secrets that it was given. A password that a person typed, or the page filled in, is known only here.
// It is kept, because a reveal toggle can replace its field with a plain one.
function notePassword(field) {
  if (!isPassword(field) || field.value.length < SHORTEST_PASSWORD || kept.passwords.includes(field.value)) return;
  kept.passwords = [...kept.passwords, field.value].sort((a, b) => b.length - a.length);
}
const withoutPasswords = (text) => kept.passwords.reduce((rest, password) => rest.replaceAll(password, "••••••"), text);

// As Python's `Control` takes it, from `role` on.
function controlRow(node, known, rect, inView, more = []) {
  const states = [...known.states, ...more, ...(node === focused() ? ["focused"] : [])];
  if (isPassword(node)) states.push("password", ...(node.value ? ["filled"] : []));
  const options = node.localName === "select" ? choices(node).slice(0, MOST_OPTIONS).map((option) => option.label.slice(0, 200)) : [];
  const value = FIELD_ROLES.includes(known.role) || node.localName === "input" ? readableValue(node) : null;
  const [name, context] = [known.name, known.context].map(withoutPasswords);
  const shownValue = value && withoutPasswords(value).slice(0, LONGEST_VALUE);
  const inRecord = Boolean(recordAround(parentOf(node)));
  return [known.role, name, rect, inView, states, shownValue, context, options.map(withoutPasswords), known.others.map(withoutPasswords), inRecord];
}

const placeNow = () => `${navigation?.currentEntry?.key} ${location.pathname}`;
