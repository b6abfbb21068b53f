// The frame of the page: which view shows, the keyboard, and keeping up with the service.

import { answers, get, model, rememberToken } from "./api.js";
import { detail } from "./detail.js";
import { count, empty, failed, field, h, keepingFocus, keyOf, moment } from "./parts.js";
import { picker } from "./picker.js";
import { UNCHOSEN, address, changed, entityAddress, go, route } from "./route.js";
import { status } from "./status.js";
import { browse, check, entity, outlook, rules } from "./views.js";

const POLL = 3000; // milliseconds
const REDRAW = 20000; // the least between two redrawings of a detail, whose plots cost the service most
const TABS = [
  ["outlook", "Outlook", outlook, "outlook"],
  ["browse", "Browse", browse],
  ["rules", "Patterns", rules, "rules"],
  ["check", "Check", check, "check"],
  ["status", "Status", status],
];

const [main, tabs, search, pulse] = ["view", "tabs", "search", "pulse"].map((id) => document.getElementById(id));
const wide = matchMedia("(min-width: 900px)");
const aside = h("article.detail", { "aria-label": "The chosen forecast" });
const links = () => [...main.querySelectorAll("a.forecast-row")];
let offered = [], listShown, detailShown, detailDrawn = 0, detailStale = false;

function show() {
  if (!offered.length) return;
  const { view, values } = route(), name = view || offered[0][0];
  if (!view) history.replaceState(null, "", address(name, values));
  const list = changed(UNCHOSEN);
  if (list !== listShown) {
    const build = name === "entity" ? entity : offered.find(([tab]) => tab === name)?.[2];
    const missing = { title: "Not found", content: empty("This model has no such view") };
    const { title, content, split } = build?.(values) ?? missing;
    const elsewhere = document.title !== `${title} · Foretell`;
    document.title = `${title} · Foretell`;
    main.className = split ? "split" : "single";
    // A list that shrank while it loads would lose the reader's place.
    const style = !elsewhere && scrollY > 0 && `min-height:${scrollY + innerHeight}px`;
    keepingFocus(main, () => main.replaceChildren(h("div.list", { style }, content), ...(split ? [aside] : [])));
    if (elsewhere && listShown) {
      scrollTo(0, 0);
      main.focus({ preventScroll: true });
    }
    const current = name === "entity" ? "browse" : name;
    for (const tab of tabs.children) tab.setAttribute("aria-current", tab.hash === address(current) ? "page" : "false");
    [listShown, detailShown] = [list, undefined];
    aside.replaceChildren();
  }
  showDetail();
}

// The forecast that the address names or, where there is room for it, the first of the list.
function showDetail() {
  if (!aside.isConnected) return;
  const { values } = route(), named = values.s && values.o;
  const all = links();
  const waiting = [".list .panel", ".list section .panel"].some((first) => main.querySelector(first)?.ariaBusy);
  const key = named ? keyOf(values) : wide.matches && (detailShown || (!waiting && all[0]?.dataset.key));
  const link = all.find((each) => each.dataset.key === key);
  for (const each of all) each.setAttribute("aria-current", each === link);
  const opened = named && !main.classList.contains("chosen");
  main.classList.toggle("chosen", Boolean(named));
  if ((key || undefined) === detailShown && aside.childElementCount) return;
  const fromAddress = named && { question: values.q, subject: values.s, relation: values.r, object: values.o };
  const content = !key && waiting ? [] : detail(link?.forecast ?? fromAddress, values, link?.hash ?? location.hash);
  if (!wide.matches && !key) all.find((each) => each.dataset.key === detailShown)?.focus();
  [detailShown, detailDrawn, detailStale] = [key || undefined, Date.now(), false];
  aside.replaceChildren(...content);
  aside.scrollTop = 0;
  if (opened && !wide.matches) {
    scrollTo(0, 0);
    aside.querySelector("h2").focus({ preventScroll: true });
  }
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
  offered = TABS.filter(([, , , question]) => !question || answers(question));
  tabs.replaceChildren(...offered.map(([name, words]) => h("a", { href: address(name) }, words)));
  const onpick = (offer, input) => {
    input.value = "";
    if (offer) go(entityAddress(offer.name, offer.side));
  };
  const sides = model.bipartite ? ["subject", "object"] : ["subject"];
  const label = "Search for an entity";
  search.replaceChildren(picker({ id: "find", label, placeholder: label, sides, onpick }), h("kbd", {}, "/"));
  show();
}

function askForToken() {
  [offered, listShown] = [[], undefined];
  const input = h("input", { type: "password", required: true, pattern: "[!-~]+", autocomplete: "current-password" });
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
    h("p.note", {}, "Whoever started it has the token. It is kept until you close this tab."),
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
  } else if (step) {
    event.preventDefault();
    const all = links(), from = inList ? event.target : all.find((link) => link.ariaCurrent === "true");
    all[all.indexOf(from) + step]?.focus();
  }
}

addEventListener("hashchange", show);
wide.addEventListener("change", showDetail);
main.addEventListener("filled", showDetail);
document.addEventListener("keydown", onKey);
document.addEventListener("stale", poll);
while (true) {
  if (!document.hidden || !offered.length) await poll();
  await new Promise((resume) => setTimeout(resume, POLL));
}
