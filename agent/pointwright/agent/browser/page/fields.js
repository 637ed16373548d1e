// Putting values into the pinned element, and reading them back.

function focusPinned(selection, isSecret) {
  const { node } = kept.pins.first;
  if (isSecret && node.localName === "input") window.pointwrightPasswords.add(node);
  node.focus({ preventScroll: true });
  if (!holds(node, node.getRootNode().activeElement)) return refuse("WRONG_ELEMENT", "It does not take the focus, so keys would go elsewhere.");
  kept.pins.first.signature = null; // The focus can clear a placeholder or show a hint, and keys follow it anyway.
  const before = node.isContentEditable ? valueOf(node) : node.value;
  if (selection && node.isContentEditable) getSelection().selectAllChildren(node);
  else if (selection) node.select();
  if (selection === "end") getSelection().modify("move", "forward", "documentboundary");
  kept.pins.first.before = selection === "end" ? before : "";
  return { isOneLine: node.localName === "input" };
}

function announce(node) {
  for (const type of ["input", "change"]) node.dispatchEvent(new Event(type, { bubbles: true, composed: type === "input" }));
}

// Date and range inputs take keys by locale, so their value is set, in a way that React also notices.
function setPicker(text) {
  const { node } = kept.pins.first;
  const trial = Object.assign(document.createElement("input"), { type: node.type, value: text });
  if (text && !trial.value) return refuse("BAD_ACTION", `A ${node.type} field takes ISO form, such as 2027-04-15, 14:30 or 2027-04-15T14:30.`);
  kept.pins.first.before = "";
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(node, text);
  announce(node);
}

const optionsOfPinned = () => choices(kept.pins.first.node).map((option) => [option.label, option.value, option.matches(":disabled")]);

function chooseOption(index) {
  const { node } = kept.pins.first;
  kept.pins.first.option = choices(node)[index];
  node.focus({ preventScroll: true });
  kept.pins.first.option.selected = true;
  announce(node);
}

// A field that was drawn again is known by its id, or by its kind and place.
function fieldNow({ node, drawnAt }) {
  if (node.isConnected) return node;
  const successor = node.id ? document.getElementById(node.id) : controlAround(topmostAt(middle(drawnAt)));
  return ["localName", "type", "name"].every((key) => successor?.[key] === node[key]) ? successor : null;
}

// Null for a field that is gone.
function readBack(typed) {
  const { before, option } = kept.pins.first ?? {};
  const node = kept.pins.first && fieldNow(kept.pins.first);
  if (!node) return null;
  const even = (text) => (node.isContentEditable ? tidy(text) : text.replace(/\r\n?/g, "\n"));
  const held = option ? [...node.selectedOptions].some((each) => each.value === option.value) : even(isPassword(node) ? node.value : (valueOf(node) ?? "")) === even((before ?? "") + typed);
  notePassword(node);
  return { held, value: valueOf(node) && withoutPasswords(valueOf(node)) };
}

function scrollPage(across, down) {
  const panes = [];
  walk(document.documentElement, (node) => void (node.nodeType === Node.ELEMENT_NODE && /auto|scroll/.test(styleOf(node).overflow) && panes.push(node)));
  const inView = (pane) => overlap(rectOf(pane), clipOf(pane));
  const open = panes.filter((pane) => area(inView(pane)) > 0.1 * area(VIEWPORT) && holds(pane, topmostAt(middle(inView(pane)))));
  const pageScrolls = area(pageReach()) > area(VIEWPORT) && !document.querySelector(":modal");
  return [...(pageScrolls ? [document.scrollingElement] : []), ...open.sort((a, b) => area(inView(b)) - area(inView(a)))].some((pane) => {
    const before = [pane.scrollLeft, pane.scrollTop].join();
    pane.scrollBy({ left: across * Math.min(pane.clientWidth, innerWidth), top: down * Math.min(pane.clientHeight, innerHeight), behavior: "instant" });
    return [pane.scrollLeft, pane.scrollTop].join() !== before;
  });
}
