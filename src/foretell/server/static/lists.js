// Lists of answers, which can be continued and saved.

import { ask, model } from "./api.js";
import { hasDetail } from "./detail.js";
import { bold, entityLink, toldApart, triple } from "./names.js";
import { download, h, link, note, panel } from "./parts.js";
import { changed, keyOf, opening } from "./route.js";
import { count, percent } from "./words.js";

export const LISTED = 25;
const FEW = 6;
const GROWTH = 4;

// The first `k` rows of a question's answer, as `draw` shows them, with ways to see more and to save them all.
// `load` may give more rows than it is asked for, and `least` says from those how many to show at first.
export function listing({
  question, options, draw, nothing, k = FEW, least = () => 0,
  load = (most) => ask(question, { ...options, k: most }), saved = () => ({ ...options, k: model.limits.k }),
}) {
  const element = panel(async (reload) => {
    const rows = toldApart(await load(Math.min(k + 1, model.limits.k)));
    if (!rows.length) return nothing;
    const shown = rows.slice(0, Math.min(Math.max(k, least(rows)), model.limits.k));
    const more = async () => {
      k = GROWTH * shown.length;
      await reload();
      element.querySelectorAll("ol > li")[shown.length]?.querySelector("a")?.focus();
    };
    const full = shown.length === model.limits.k;
    return [
      // The page shows its warning wherever there is such a mark.
      h(model.now != null && rows[0].in_sample ? "div.in-sample" : "div", {}, draw(shown)),
      h("div.heading", {},
        full ? note(`A list ends at ${count(shown.length, "row")}.`)
          : rows.length > shown.length && h("button.plain.more", { type: "button", onclick: more }, "Show more"),
        download("Save as CSV", question, saved(rows), "csv")),
    ];
  }, Math.min(k, 10));
  return element;
}

const chance = ({ probability, usual }) => ({
  figure: percent(probability), share: probability, usual,
  aside: usual != null && (usual ? `usually ${percent(usual)}` : "never so far"),
});

// Rows with a number and a bar. Each leads to its detail, if the model has one; if not, its names are links.
export function forecasts(rows, question, words = triple, measure = chance) {
  const item = (row) => {
    const { figure, share, usual, aside } = measure(row), forecast = { ...row, question }, opens = hasDetail(forecast);
    const meter = h("span.meter", { "aria-hidden": "true" },
      h("i", { style: `width:${100 * share}%` }), usual != null && h("u", { style: `left:${100 * usual}%` }));
    const what = h("span.what", {}, words(row, opens ? bold : entityLink));
    const parts = [what, " ", h("span.chance", {}, figure), meter, " ", aside && h("span.usual", {}, aside)];
    if (!opens) return h("li", {}, h("div.forecast-row", {}, parts));
    const values = opening(forecast);
    const element = link("a.forecast-row", () => changed(values), { "data-key": keyOf(values) }, parts);
    return h("li", {}, Object.assign(element, { forecast }));
  };
  return h("ol.forecasts", {}, rows.map(item));
}
