// Taken before the page's scripts run, since those may declare globals of the same names.

const { Node, Element, Event, Map, Set, MutationObserver, scheduler, navigation, performance, visualViewport } = window;
const { getComputedStyle, getSelection, matchMedia, scrollBy } = window;
const sizeGetters = ["innerWidth", "innerHeight"].map((name) => Object.getOwnPropertyDescriptor(window, name).get);
const windowSize = () => sizeGetters.map((getter) => getter.call(window));
