// Pointing at anything with data-paths dims all that shares no path with it. A click holds that.
(() => {
  let held = null;
  const paths = (element) => element.dataset.paths.split(" ").filter(Boolean);
  const light = (source) => {
    const chosen = new Set(source ? paths(source) : []);
    for (const element of document.querySelectorAll("[data-paths]")) {
      element.classList.toggle("dim", chosen.size > 0 && !paths(element).some((path) => chosen.has(path)));
    }
  };
  const target = (event) => event.target.closest?.("[data-paths]") ?? null;
  for (const type of ["pointerover", "focusin"]) {
    document.addEventListener(type, (event) => light((held?.isConnected && held) || target(event)));
  }
  document.addEventListener("click", (event) => {
    held = held === target(event) ? null : target(event);
    light(held);
  });
})();
