// The frame of the page: which view shows, the keyboard, and keeping up with the service.

import { answers, get, model, rememberToken } from "./api.js";
import { detail } from "./detail.js";
import { entity } from "./entity.js";
import { check, effects } from "./facts.js";
import { field } from "./fields.js";
import { has, kinds } from "./names.js";
import { empty, failed, h, keepingFocus, link, note } from "./parts.js";
import { picker } from "./picker.js";
import { UNCHOSEN, address, changed, elsewhere, entityAddress, go, keyOf, opened, route } from "./route.js";
import { status } from "./status.js";
import { browse, counts, outlook, rules } from "./views.js";
import { column, count, moment } from "./words.js";

const POLL = 3000; // milliseconds
const REDRAW = 20000; // the least between two redrawings of a detail, whose plots cost the service most
// Each view, with whether this model and its data can fill it.
const TABS = [
  ["outlook", "Outlook", outlook, () => answers("outlook")],
  ["counts", "Counts", counts, () => answers("expect")],
  ["browse", "Browse", browse, () => kinds().length > 0],
  ["rules", "Patterns", rules, () => answers("rules")],
  ["check", "Check", check, () => answers("check")],
  ["effects", "Effects", effects, () => answers("effects") && has("relation")],
  ["status", "Status", status, () => true],
];

const [main, tabs, search, pulse] = ["view", "tabs", "search", "pulse"].map((id) => document.getElementById(id));
const wide = matchMedia("(min-width: 900px)");
const aside = h("article.detail", { "aria-label": "The chosen forecast" });
const links = () => [...main.querySelectorAll("a.forecast-row")];
const currentLink = () => links().find((each) => each.ariaCurrent === "true");
let offered = [], placeShown, listShown, detailShown, detailDrawn = 0, detailStale = false;
let pressed = false, byKeyboard = false;

function show() {
  if (!offered.length || pressed) return;
  const { view, values } = route(), name = view || offered[0][0];
  if (!view) history.replaceState(null, "", address(name, values));
  const list = changed(UNCHOSEN), place = JSON.stringify([name, values.name, values.side]);
  if (list !== listShown) {
    const build = name === "entity" ? entity : offered.find(([tab]) => tab === name)?.[2];
    const missing = { title: "Not found", content: empty("This model has no such view") };
    const { title, content, split } = build?.(values) ?? missing;
    document.title = `${title} · Foretell`;
    main.className = split ? "split" : "single";
    // A list that shrank while it loads would lose the reader's place.
    const style = place === placeShown && scrollY > 0 && `min-height:${scrollY + innerHeight}px`;
    keepingFocus(main, () => main.replaceChildren(h("div.list", { style }, content), ...(split ? [aside] : [])));
    if (place !== placeShown && listShown) {
      scrollTo(0, 0);
      main.focus({ preventScroll: true });
    }
    const current = name === "entity" ? "browse" : name;
    for (const tab of tabs.children) tab.setAttribute("aria-current", tab.dataset.view === current ? "page" : "false");
    [placeShown, listShown, detailShown] = [place, list, undefined];
    aside.replaceChildren();
  }
  showDetail();
}

// The forecast that the address names or, where there is room for it, the first of the list.
function showDetail() {
  if (!aside.isConnected || pressed) return;
  const { values } = route(), named = opened(values);
  const all = links();
  const waiting = [".list .panel", ".list section .panel"].some((first) => main.querySelector(first)?.ariaBusy);
  const key = named ? keyOf(values) : wide.matches && (detailShown || (!waiting && all[0]?.dataset.key));
  const [row, before] = [key, detailShown].map((wanted) => all.find((each) => each.dataset.key === wanted));
  for (const each of all) each.setAttribute("aria-current", each === row);
  const wasChosen = main.classList.contains("chosen");
  main.classList.toggle("chosen", Boolean(named));
  if (wasChosen && !named) before?.focus();
  if ((key || undefined) !== detailShown || !aside.childElementCount) {
    const content = !key && waiting ? [] : detail(row?.forecast ?? named, values, row?.hash ?? location.hash);
    [detailShown, detailDrawn, detailStale] = [key || undefined, Date.now(), false];
    aside.replaceChildren(...content);
    aside.scrollTop = 0;
  }
  const covers = named && !wasChosen && !wide.matches;
  if (covers) scrollTo(0, 0);
  if (covers || (named && byKeyboard)) aside.querySelector("h2").focus({ preventScroll: true });
  byKeyboard &&= !named;
}

function refresh(root) {
  for (const panel of root?.querySelectorAll(".panel") ?? []) panel.dispatchEvent(new Event("refresh"));
}

async function poll() {
  const state = () => JSON.stringify([model.events, model.batch, model.refit, model.problems, pulse.className]);
  const before = state();
  try {
    Object.assign(model, await get("model"));
  } catch (error) {
    [pulse.className, pulse.textContent] = ["lost", error.status === 401 ? "Locked" : "No connection"];
    if (error.status === 401) return offered.length || !main.querySelector("form") ? askForToken() : undefined;
    if (!offered.length) main.replaceChildren(failed(error, poll));
    return;
  }
  const words = count(model.events, model.data === "facts" ? "fact" : "event");
  if (pulse.textContent !== words) pulse.textContent = words;
  pulse.className = Object.keys(model.problems).length ? "lost" : "live";
  if (!offered.length) return begin();
  const moved = before !== state();
  detailStale ||= moved;
  if (moved || route().view === "status") refresh(main.querySelector(".list"));
  document.getElementById("time")?.setAttribute("placeholder", moment(model.now));
  if (detailStale && (Date.now() - detailDrawn > REDRAW || aside.querySelector(".error"))) {
    [detailDrawn, detailStale] = [Date.now(), false];
    refresh(aside);
  }
}

function begin() {
  offered = TABS.filter(([, , , able]) => able());
  const tab = ([name, words]) => link("a", () => elsewhere(name), { "data-view": name }, words);
  tabs.replaceChildren(...offered.map(tab));
  const onpick = (offer) => offer && go(entityAddress(offer.name, offer.side));
  const sides = kinds(), own = model.bipartite && sides.every((side) => model.column_names[side]);
  const label = own ? `Search by ${sides.map((side) => column(side)).join(" or ")}` : "Search for a name";
  const finder = picker({ id: "find", label, placeholder: label, sides, free: true, onpick });
  search.replaceChildren(...(sides.length ? [finder, h("kbd", {}, "/")] : []));
  show();
}

function askForToken() {
  [offered, listShown] = [[], undefined];
  const input = h("input", {
    type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password",
  });
  const wrong = h("p.caution", { role: "alert", hidden: true }, "That is not the token.");
  const onsubmit = async (event) => {
    event.preventDefault();
    rememberToken(input.value);
    await poll();
    wrong.hidden = false;
  };
  main.className = "single";
  main.replaceChildren(h("form.list.token", { onsubmit },
    h("h1", {}, "This service needs its token"),
    note("Whoever started it has the token. It is kept until you close this tab."),
    h("div.controls", {}, field("Token", input), h("button", {}, "Open")), wrong));
  input.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const inList = event.target.matches("a.forecast-row");
  const step = { j: 1, k: -1, ...(inList && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  if (event.key === "/") {
    event.preventDefault();
    document.getElementById("find")?.focus();
  } else if (event.key === "Escape" && main.classList.contains("chosen")) {
    go(changed(UNCHOSEN));
  } else if (event.key === "Enter" && inList) {
    event.preventDefault();
    byKeyboard = true;
    go(event.target.hash);
    show();
  } else if (step) {
    event.preventDefault();
    const all = links();
    all[all.indexOf(inList ? event.target : currentLink()) + step]?.focus();
  }
}

// Pressing the mouse button leaves a field, which changes the view. That waits, or the click would find nothing.
function release() {
  if (pressed) setTimeout(show);
  pressed = false;
}

addEventListener("mousedown", (event) => (pressed = event.button === 0), true);
for (const type of ["mouseup", "dragend", "keydown", "input"]) addEventListener(type, release, true);
addEventListener("hashchange", show);
wide.addEventListener("change", showDetail);
main.addEventListener("filled", showDetail);
document.addEventListener("keydown", onKey);
document.addEventListener("stale", poll);
while (true) {
  if (!document.hidden || !offered.length) await poll();
  await new Promise((resume) => setTimeout(resume, POLL));
}
