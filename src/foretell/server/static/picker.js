// A field that offers the model's names as one types: the ARIA combobox pattern, with manual selection.

import { ask } from "./api.js";
import { isolated, labelOf } from "./names.js";
import { h } from "./parts.js";
import { column, level } from "./words.js";

const OFFERS = 30;
const PAUSE = 120; // milliseconds of no typing before a search

const folded = (text) => text?.trim().toLowerCase().replaceAll("_", " ");

// With `free`, nothing depends on what the field shows. Otherwise it stands for `value`, and leaving it is a choice.
export function picker({ id, label, sides, value = "", placeholder, free, onpick }) {
  const list = h("ul", { id: `${id}-offers`, role: "listbox", "aria-label": label, tabindex: "-1" });
  const remark = h("p", { role: "status" }), popup = h("div.offers", { hidden: true }, remark, list);
  const input = h("input", {
    id, value: level(value), placeholder, role: "combobox", autocomplete: "off", spellcheck: "false",
    "aria-label": label, "aria-autocomplete": "list", "aria-expanded": "false", "aria-controls": list.id,
  });
  let offers = [], place = -1, latest = 0, timer, searched = null, edited = false;
  if (value) labelOf(sides[0], value).then((text) => edited || (input.value = level(text)));

  const show = (open) => {
    popup.hidden = !open;
    input.setAttribute("aria-expanded", open);
    offers.forEach((_, at) => list.children[at].setAttribute("aria-selected", at === place));
    if (!open || place < 0) return input.removeAttribute("aria-activedescendant");
    input.setAttribute("aria-activedescendant", `${id}-${place}`);
    list.children[place].scrollIntoView({ block: "nearest" });
  };
  const close = () => {
    clearTimeout(timer);
    [latest, place] = [latest + 1, -1];
    show(false);
  };
  const pick = (offer) => {
    close();
    [input.value, edited] = [free ? "" : level(offer?.label ?? offer?.name ?? ""), false];
    onpick(offer);
  };
  // The offers that are what was typed: by name, or else by label, or else but for case.
  const exact = () => {
    const text = input.value.trim(), alike = ({ name, label }) => [name, label].map(folded).includes(folded(text));
    const tests = [({ name }) => name === text, ({ label }) => label === text, alike];
    return (searched === input.value && tests.map((test) => offers.filter(test)).find((found) => found.length)) || [];
  };
  const item = (offer, at) =>
    h("li", { id: `${id}-${at}`, role: "option", onclick: () => pick(offer) }, isolated(offer.label ?? offer.name),
      h("small", {}, offer.label && isolated(offer.name), sides.length > 1 && [" ", column(offer.side)]));
  const search = async () => {
    const mine = ++latest, typed = input.value, text = edited ? typed : "";
    let problem;
    const find = async (side) => (await ask("search", { text, side, k: OFFERS + 1 })).map((row) => ({ ...row, side }));
    const found = await Promise.all(sides.map(find)).catch((error) => ((problem = error.message), []));
    if (mine !== latest) return;
    [offers, place, searched] = [found.flatMap((rows) => rows.slice(0, OFFERS)), -1, problem ? null : typed];
    const cut = found.flat().length > offers.length ? "There are more. Type to narrow them down." : "";
    remark.textContent = problem ?? (offers.length ? cut : "No name is like that.");
    list.replaceChildren(...offers.map(item));
    show(true);
  };
  const enter = async () => {
    if (place >= 0) return pick(offers[place]);
    if (!edited) return close();
    if (!input.value.trim()) return pick(null);
    clearTimeout(timer);
    if (searched !== input.value || popup.hidden) await search();
    const found = exact(), problem = found.length ? "Several have that name." : "No exact match.";
    if (found.length === 1) pick(found[0]);
    else if (searched === input.value) remark.textContent = offers.length ? `${problem} Choose one:` : problem;
  };
  const leave = () => {
    const found = exact(), name = input.value.trim();
    if (free || !edited || !document.hasFocus()) return close();
    pick(name ? (found.length === 1 ? found[0] : { name }) : null); // the answer says so if the name is not known
  };

  popup.addEventListener("mousedown", (event) => event.preventDefault()); // the field keeps the focus
  input.addEventListener("click", search);
  input.addEventListener("blur", leave);
  input.addEventListener("input", () => {
    clearTimeout(timer);
    [edited, place, timer] = [true, -1, setTimeout(search, PAUSE)];
  });
  input.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    if (event.isComposing || (!step && event.key !== "Enter")) return;
    event.preventDefault();
    if (!step) return enter();
    clearTimeout(timer);
    if (popup.hidden || searched !== input.value) await search();
    if (popup.hidden || !offers.length) return;
    place = (Math.max(place + step, -1) + offers.length) % offers.length;
    show(true);
  });
  return h("div.picker", {}, input, popup);
}
