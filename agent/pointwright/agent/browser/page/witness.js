// Runs before the page's own scripts. It sees input arrive, and stops input that would land on the wrong element.

const POINTER_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "auxclick", "dblclick", "contextmenu"];
const KEY_EVENTS = ["keydown", "keypress", "beforeinput", "keyup"];
const kept = { snapshots: new Map(), pins: {}, clickable: new WeakSet(), pressable: new WeakSet(), passwords: [], watch: null };

// A `div` that only has a listener gives no other sign that it can be clicked.
const listen = EventTarget.prototype.addEventListener;
EventTarget.prototype.addEventListener = function (type, ...rest) {
  if (/^(click|dblclick|pointerdown|mousedown)$/.test(type) && this instanceof Element) kept.clickable.add(this);
  if (/^(pointerdown|mousedown)$/.test(type) && this instanceof Element) kept.pressable.add(this);
  return listen.call(this ?? window, type, ...rest);
};

function witness(event) {
  const watch = kept.watch;
  if (!watch || !event.isTrusted || !watch.events.includes(event.type)) return;
  work.cause = null;
  const hit = event.composedPath()[0];
  if (event.type === "pointerdown" || !watch.verdict) {
    watch.passes = watch.verdict !== "missed" && collect("isPinned", hit);
    if (!watch.verdict) window.pointwrightReport?.(watch.id, (watch.verdict = watch.passes ? "pressed" : "missed"));
    else if (!watch.passes) watch.cutShort = true;
  }
  if (!watch.passes) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (/click|contextmenu/.test(event.type) && event.composedPath().includes(kept.pins.first.face)) watch.verdict = "clicked";
}

// A press takes the focus from a field, whose handlers may then take the target away before the release.
function witnessBlur(event) {
  if (kept.watch?.verdict === "pressed" && event.target !== window) kept.watch.blurred ??= collect("awaitsClick");
}

// Again for each action, since document.open() drops listeners.
function listenFirst() {
  for (const type of [...POINTER_EVENTS, ...KEY_EVENTS]) listen.call(window, type, witness, true);
  for (const type of ["change", "blur"]) listen.call(window, type, witnessBlur, true);
}
listenFirst();

function begin(id, input) {
  listenFirst();
  beginEra();
  kept.watch = input && { id, events: input === "keys" ? KEY_EVENTS : POINTER_EVENTS };
}

function end() {
  const { verdict, cutShort, blurred, events } = kept.watch ?? {};
  kept.watch = null;
  const slipped = verdict !== "missed" && (cutShort || (verdict === "pressed" && events === POINTER_EVENTS && (blurred || collect("hasSlipped"))));
  return slipped ? "slipped" : verdict;
}

const lasting = { begin, end, settle, untilChange, finish: async (...given) => [end(), await settle(...given)] };
const answer = async (name, ...given) => JSON.stringify((await (lasting[name] ? lasting[name](...given) : collect(name, ...given))) ?? null);
Object.defineProperty(window, Symbol.for("pointwright"), { value: answer, configurable: true });
