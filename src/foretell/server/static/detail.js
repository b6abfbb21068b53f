// One forecast: when it may come, and why.

import { answers, askView, model } from "./api.js";
import { download, empty, entityLink, flash, h, panel, triple } from "./parts.js";
import { UNCHOSEN, changed } from "./route.js";

export const horizon = (values) => values.within ?? (model.horizons[1] ?? model.horizons[0])?.within;

// The views that the model has for a forecast. Each has a heading, a question, a way to its options, and a note.
function viewsOf({ question, subject, relation, object }, values) {
  const { time } = values, query = { subject, relation, object, time };
  if (question === "effects") {
    const options = { cause: subject, relation: values.through, time, properties: [relation] };
    return [["Similar cases", "explain_effects", () => options]];
  }
  const timing = { ...query, within: horizon(values) }, sets = question === "next_set";
  const timed = answers("timeline") && timing.within && (relation != null || !model.has_relations);
  // A forecast is explained as its list has it: the same question and horizon, as of the same time.
  const reasons = question === "outlook" ? timing : { ...query, ...(sets && { question }) };
  const rivals = timed && question === "predict";
  const note = rivals && "This weighs one partner against the others, so it differs from the chance above.";
  return [
    timed && ["When", "timeline", () => timing],
    answers("explain") && [rivals ? "Why this partner" : "Why", "explain", () => reasons, note],
  ].filter(Boolean);
}

export const hasDetail = (forecast) => viewsOf(forecast, {}).length > 0;

export function detail(forecast, values, link) {
  if (!forecast) return [empty("Choose a forecast", "Its timing, its reasons and the events behind it appear here.")];
  const copy = async ({ currentTarget: button }) => {
    try {
      await navigator.clipboard.writeText(new URL(link, location).href);
      flash(button, "Copied", "Copy link");
    } catch {
      prompt("The link to this forecast:", new URL(link, location).href); // no clipboard without HTTPS
    }
  };
  const part = ([title, name, options, note]) =>
    h("section", {},
      h("div.heading", {}, h("h3", {}, title), download("Save as a page", name, options, "html")),
      note && h("p.note", {}, note),
      panel(() => askView(name, options()), 6));
  const title = triple(forecast, (side) => entityLink(forecast, side));
  if (forecast.question === "effects") title.splice(0, 1, h("span.verb", {}, "An effect of "), title[0], h("br"));
  return [
    h("a.back", { href: changed(UNCHOSEN) }, "← Back to the list"),
    h("div.heading", {},
      h("h2.subject", { tabindex: "-1" }, title),
      h("button", { type: "button", onclick: copy }, "Copy link")),
    ...viewsOf(forecast, values).map(part),
  ];
}
