const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

function closeOnClickOutside(field, close) {
  addEventListener("click", (event) => event.composedPath().includes(field) || close());
  addEventListener("keydown", (event) => event.key === "Escape" && close());
}

function autocomplete(field) {
  const [input, popup] = all("input, .popup", field);
  const offer = (cities) => {
    const choose = (city) => () => ((input.value = city), offer([]));
    popup.replaceChildren(...cities.map((city) => make("div", { role: "option", textContent: city, onclick: choose(city) })));
    popup.hidden = !cities.length;
    input.ariaExpanded = !popup.hidden;
  };
  input.oninput = () => {
    const typed = input.value.trim().toLowerCase();
    offer(field.dataset.cities.split(",").filter((city) => typed && city.toLowerCase().includes(typed)).slice(0, 5));
  };
  closeOnClickOutside(field, () => offer([]));
}

function datePicker(field) {
  const [shown, value, popup] = all("input, .popup", field);
  const [first, last] = [new Date(field.dataset.first), new Date(field.dataset.last)];
  const spell = (day, parts) => day.toLocaleDateString("en-US", { timeZone: "UTC", month: "long", ...parts });
  const button = (properties) => make("button", { type: "button", ...properties });
  const pick = (day) => {
    [shown.value, value.value, popup.hidden] = [spell(day, { day: "numeric" }), day.toISOString().slice(0, 10), true];
  };
  function open(within) {
    const dayOf = (number, later = 0) => new Date(Date.UTC(within.getUTCFullYear(), within.getUTCMonth() + later, number));
    const turn = (ariaLabel, to) => button({ ariaLabel, className: "turn", disabled: to < first || to > last, onclick: () => open(to) });
    const days = Array.from({ length: dayOf(0, 1).getUTCDate() }, (_, index) => dayOf(index + 1));
    const cells = days.map((day) => button({ textContent: day.getUTCDate(), disabled: day < first, onclick: () => pick(day) }));
    cells[0].style.gridColumnStart = days[0].getUTCDay() + 1;
    const title = make("strong", { textContent: spell(within, { year: "numeric" }) });
    popup.replaceChildren(turn("Previous month", dayOf(0)), title, turn("Next month", dayOf(1, 1)), ...cells);
    popup.hidden = false;
  }
  shown.onclick = () => open(value.value ? new Date(value.value) : first);
  shown.onkeydown = (event) => event.key === "ArrowDown" && shown.click();
  closeOnClickOutside(field, () => (popup.hidden = true));
}

function results(list) {
  const [order, nonstop] = all("#order, #nonstop");
  order.onchange = nonstop.onchange = () => {
    const by = (key, a, b) => a.dataset[key] - b.dataset[key];
    list.append(...all("li", list).sort((a, b) => by(order.value.toLowerCase(), a, b) || by("place", a, b)));
    for (const row of list.children) row.hidden = nonstop.checked && row.dataset.stops !== "0";
  };
}

function takeSeat(form, seat, note = "") {
  form.elements.seat.value = seat;
  form.querySelector("#chosen").textContent = `Your seat: ${seat}${note}`;
}

function seatChoice(form) {
  const seats = all("button.seat", form);
  for (const seat of seats) {
    seat.onclick = () => {
      for (const each of seats) each.ariaSelected = each === seat;
      takeSeat(form, seat.textContent, ` (${seat.dataset.place})`);
    };
  }
}

function seatMove(form) {
  const marker = form.querySelector(".marker");
  for (const seat of all("[role=option]", form)) {
    seat.ondragover = (event) => event.preventDefault();
    seat.ondrop = (event) => {
      event.preventDefault();
      marker.style.translate = "";
      const [from, to] = [marker, seat].map((each) => each.getBoundingClientRect());
      Object.assign(marker.style, { translate: `${to.x - from.x + 1}px ${to.y - from.y + 1}px`, zIndex: 1 });
      takeSeat(form, seat.textContent);
    };
  }
}

function loadOnScroll(end) {
  const watcher = new IntersectionObserver(async ([{ isIntersecting }]) => {
    if (!isIntersecting) return;
    watcher.disconnect();
    end.outerHTML = await (await fetch(end.dataset.more)).text();
    all("[data-more]").forEach(loadOnScroll);
  });
  watcher.observe(end);
}

function fareChart(canvas) {
  const [pen, fares] = [canvas.getContext("2d"), canvas.dataset.fares.split(",").map(Number)];
  const [lowest, highest, floor] = [Math.min(...fares), Math.max(...fares), canvas.height - 26];
  const style = getComputedStyle(canvas);
  Object.assign(pen, { font: "600 17px system-ui, sans-serif", textAlign: "center" });
  fares.forEach((fare, index) => {
    const [x, top] = [((index + 0.5) * canvas.width) / fares.length, floor - (fare / highest) * (floor - 30)];
    pen.fillStyle = fare === lowest ? style.getPropertyValue("--accent") : "#b9c1cf";
    pen.fillRect(x - 40, top, 80, floor - top);
    pen.fillStyle = style.color;
    pen.fillText(["Apr", "May", "Jun", "Jul", "Aug", "Sep"][index], x, floor + 20);
    if (fare === lowest || fare === highest) pen.fillText(`${fare === lowest ? "Low" : "High"} $${fare}`, x, top - 8);
  });
}

const reloadLater = (notice) => setTimeout(() => location.replace(location.pathname), notice.dataset.reloadAfter * 1000 + 50);

const parts = {
  ".city": autocomplete, ".date": datePicker, "#flights": results, "#seats": seatChoice, "#move": seatMove,
  "[data-more]": loadOnScroll, "[data-fares]": fareChart, "[data-reload-after]": reloadLater,
};
for (const [selector, start] of Object.entries(parts)) all(selector).forEach((each) => start(each));
