// What a control is and what it is called, going by the words that are really drawn.

const FIELD_ROLES = ["checkbox", "combobox", "listbox", "radio", "searchbox", "slider", "spinbutton", "switch", "textbox"];
const TOGGLE_ROLES = ["checkbox", "radio", "switch"];
const PRESS_ROLES = ["button", "link", "menuitem", "menuitemcheckbox", "menuitemradio", "option", "tab", "treeitem"];
const TAG_ROLES = { button: "button", select: "combobox", summary: "button", textarea: "textbox" };
const INPUT_ROLES = {
  button: "button", checkbox: "checkbox", color: "button", file: "button", image: "button", number: "spinbutton",
  radio: "radio", range: "slider", reset: "button", search: "searchbox", submit: "button",
};
const RECORDS = "tr, li, article, fieldset, [role=row], [role=listitem], [role=article]";
const TITLES = "th, h1, h2, h3, h4, h5, h6, legend, caption, strong, b, [role=heading], [role=rowheader]";
const LONGEST_NAME = 60;

const tidy = (text) => (text ?? "").replace(/[\u00ad\u200b\u200e\u200f]/g, "").replace(/\s+/g, " ").trim();
const hasWords = (text) => /[\p{L}\p{N}]/u.test(text);

// Nobody reads out the keyboard shortcut after a name.
const withoutShortcut = (name) => name.replace(/(?<=\S) \(?((Ctrl|Strg|Alt|Shift|Cmd|Meta) ?\+ ?|[⌘⌥⇧⌃] ?)+\S+$/, "");
const opensMenu = (node) =>
  ![null, "false"].includes(node.getAttribute("aria-haspopup")) || node.closest("[role=menu], [role=menubar]")?.role === "menubar";

const declaredRole = remember((node) => {
  const role = node.getAttribute("role");
  if (role === "listbox") return null; // Its options are the controls.
  if (FIELD_ROLES.includes(role) || PRESS_ROLES.includes(role)) return role;
  if (node.localName === "input") return INPUT_ROLES[node.type] ?? "textbox";
  if (node.localName === "a" && node.hasAttribute("href")) return "link";
  if (node.isContentEditable && !node.parentElement?.isContentEditable) return "textbox";
  if (node.localName === "li" && opensMenu(node) && parentOf(node).role === "menu") return "menuitem";
  return TAG_ROLES[node.localName] ?? null;
});

// Text for screen readers alone sits in a box of one pixel, or is clipped to nothing.
const isSqueezedAway = remember((node) => {
  if (!node) return false;
  const style = styleOf(node);
  const shrunk = !overflows(node) && displayOf(node) !== "contents" && node !== document.body && parentOf(node);
  const cut = (positionOf(node) !== "static" && /^rect\((\dpx,? ?){4}\)$/.test(style.clip)) || /^inset\((50|100)%\)$/.test(style.clipPath);
  return cut || (shrunk && Math.min(width(rectOf(node)), height(rectOf(node))) <= 2) || isSqueezedAway(containerOf(node));
});

// In an icon font, a word such as "delete" is drawn as a picture. The font is slow to read, so the text goes first.
const isIcon = (text) => /^\s*([a-z\d_-]+|\S{1,2})\s*$/.test(text.data) && /^[^,]*(icon|symbols|awesome|glyph)/i.test(styleOf(parentOf(text)).fontFamily);
const isReadable = remember((text) => {
  const parent = parentOf(text);
  return /\S/.test(text.data) && isDrawn(parent) && height(rectOf(text)) >= 4 && !isSqueezedAway(parent) && !isIcon(text) && isRevealed(text);
});

// The legible text under `root`, as phrases. Text nodes that touch, as in <u>F</u>ile, are one phrase.
function phrasesIn(root, skips) {
  const phrases = [];
  walk(root, (node) => {
    if (!isText(node)) return node === root || !skips(node);
    if (!isReadable(node)) return;
    const [last, rect] = [phrases.at(-1), rectOf(node)];
    const shared = last && overlap(rectOf(last.nodes.at(-1)), rect);
    if (last && shared[2] - shared[0] > -1 && height(shared) > height(rect) / 2) last.nodes.push(node);
    else phrases.push({ nodes: [node] });
  });
  for (const phrase of phrases) phrase.text = tidy(phrase.nodes.map((node) => node.data).join(""));
  return phrases.filter((phrase) => hasWords(phrase.text));
}

const spell = (phrases) => phrases.map((phrase) => phrase.text).join(" ");

// A row or a card goes by its heading, or else by its first phrase.
function leading(phrases) {
  if (spell(phrases).length <= LONGEST_NAME) return phrases;
  const isHeading = (phrase) => parentOf(phrase.nodes[0]).closest("h1, h2, h3, h4, h5, h6, strong, b");
  return [phrases.find(isHeading) ?? phrases.find((phrase) => phrase.text.length > 2) ?? phrases[0]];
}

const ownPhrases = (node, isMasked) =>
  phrasesIn(node, (part) => isMasked(part) || declaredRole(part)).filter((phrase) => area(overlap(rectOf(phrase.nodes[0]), rectOf(node))));

function labelPhrases(node, role, isMasked) {
  const sources = [...labellersOf(node), ...(TOGGLE_ROLES.includes(role) ? [node] : [])].filter((source) => !isMasked(source));
  const skips = (part) => isMasked(part) || (declaredRole(part) && declaredRole(part) !== "link");
  return sources.map((source) => phrasesIn(source, skips)).find((found) => found.length) ?? [];
}

// Many forms put words next to a field without tying them to it: before it, or after a checkbox.
function phrasesBeside(node, role, isMasked) {
  for (const side of TOGGLE_ROLES.includes(role) ? ["nextSibling", "previousSibling"] : ["previousSibling"]) {
    let near = node[side];
    while (near && (near.nodeType === Node.COMMENT_NODE || near.localName === "br" || near.data?.trim() === "")) near = near[side];
    const isElement = near?.nodeType === Node.ELEMENT_NODE;
    if (!near || (isElement && (isMasked(near) || near.control || [near, ...near.querySelectorAll("*")].some(declaredRole)))) continue;
    const [phrases, shared] = [phrasesIn(near, isMasked), overlap(rectOf(near), rectOf(node))];
    const isClose = shared[3] - shared[1] > -24;
    if (isClose && phrases.length && spell(phrases).length <= LONGEST_NAME) return phrases;
  }
  return [];
}

// Such as + or ×, but not a private character of an icon font.
const symbolOn = (node) => (/^[\p{S}\p{P}]{1,3}$/u.test(tidy(node.innerText)) ? node.innerText : "");

const shownValue = (node) => (node.localName === "select" ? (node.selectedOptions[0]?.label ?? "") : INPUT_ROLES[node.type] ? "" : node.value);

const labellersOf = (node) => {
  const ids = node.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  return [...ids.map((id) => node.getRootNode().getElementById(id)).filter(Boolean), ...(node.labels ?? [])];
};

// Words that the browser draws inside a form control, where there is no text node to measure.
function builtInText(node) {
  if (node.localName === "input" && ["button", "reset", "submit"].includes(node.type)) {
    return node.value || (node.type === "button" ? "" : node.type);
  }
  return ["input", "textarea"].includes(node.localName) && !node.value ? node.placeholder : "";
}

function unseenName(node) {
  const inner = node.querySelector("img[alt]:not([alt='']), [aria-label], [title], svg title");
  const attribute = (source) => source?.getAttribute("aria-label") || source?.getAttribute("alt");
  const described = [node, ...labellersOf(node)].filter((source) => !source.isContentEditable && source.localName !== "textarea");
  return (
    attribute(node) || node.title || attribute(inner) || inner?.title || node.placeholder ||
    (node.localName === "select" ? "" : described.map((source) => source.textContent).find(hasWords))
  );
}
