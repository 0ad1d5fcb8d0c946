// Drives the page as a user would, and leaves the outcome in an element that page.rs reads.
(async () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const names = () => all("#rows .row").map((row) => row.firstChild.textContent);
  const search = (text) => Object.assign(all("#search")[0], { value: text }).dispatchEvent(new Event("input"));
  const listed = async (name) => {
    while (!all("#method")[0].textContent.includes(name)) await new Promise((wake) => setTimeout(wake, 5));
  };
  const outcome = await (async () => { /*STEPS*/ })().catch(String);
  // As numbers, the outcome needs no unescaping.
  const units = JSON.stringify(outcome).split("").map((unit) => unit.charCodeAt(0));
  document.body.append(Object.assign(document.createElement("output"), { textContent: units }));
})();
