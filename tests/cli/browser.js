// Drives a page as a user would, and leaves the outcome in an element that browser.rs reads.
(async () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const one = (selector) => document.querySelector(selector);
  const texts = (selector) => all(selector).map((node) => node.textContent);
  const until = async (holds) => {
    for (let tries = 0; !holds(); tries++) {
      if (tries > 100000) throw new Error(`never ${holds}`);
      await new Promise((wake) => setTimeout(wake, 5));
    }
  };
  const listed = (name) => until(() => one("#method").textContent.includes(name));
  const mouse = (type, node, place) => node.dispatchEvent(new MouseEvent(type, { bubbles: true, ...place }));
  const point = (node, place) => mouse("mousemove", node, place);
  const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const search = (text) => {
    one("#search").focus();
    Object.assign(one("#search"), { value: text }).dispatchEvent(new Event("input"));
  };
  const lines = (column, selector = ".line") => [...all(".listing")[column].querySelectorAll(selector)];
  const line = (column, text) => lines(column).find((node) => node.textContent.includes(text));
  const mnemonics = (nodes) => nodes.map((node) => node.textContent.trim().split(/ +/)[1]);

  const outcome = await (async () => { /*STEPS*/ })().catch(String);
  // As numbers, the outcome needs no unescaping.
  const units = JSON.stringify(outcome).split("").map((unit) => unit.charCodeAt(0));
  document.body.append(Object.assign(document.createElement("output"), { textContent: units }));
})();
