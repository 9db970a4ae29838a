// The page works without this. It makes a large report quick to open, and the keyboard quick to use.

// A browser keeps what is in <noscript> as text, which is far quicker to load than elements. The tag is written from
// here so that there is none where a policy forbids scripts: it would hide the evidence for good.
function pack() {
  document.write("<noscript>");
}
function unpack() {
  const packed = document.getElementById(location.hash.slice(1))?.querySelector(":scope > noscript");
  if (packed) packed.outerHTML = packed.textContent;
}
addEventListener("hashchange", unpack);
addEventListener("DOMContentLoaded", unpack);

// The matrix is one stop for Tab, at the cell that last had the focus.
function stopAt(link) {
  for (const other of document.querySelectorAll('.matrix a:not([tabindex="-1"])')) other.tabIndex = -1;
  link.tabIndex = 0;
}
addEventListener("DOMContentLoaded", () => {
  const first = document.querySelector(".matrix a:not([tabindex])") ?? document.querySelector(".matrix a");
  if (!first) return;
  stopAt(first);
  document.getElementById("arrow-keys").hidden = false;
});
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  let cell = event.target.closest(".matrix td");
  if (!step || !cell || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const rows = cell.closest("table").rows;
  do cell = rows[cell.parentNode.rowIndex + step[0]]?.cells[cell.cellIndex + step[1]];
  while (cell && !cell.querySelector("a"));
  cell?.querySelector("a").focus({ preventScroll: true });
  cell?.scrollIntoView({ block: "nearest", inline: "nearest" });
});
addEventListener("focusin", ({ target }) => {
  if (target.matches(".matrix a")) stopAt(target);
  if (target.matches(".whole")) getSelection().selectAllChildren(target); // ready for Ctrl-C
});
