// While scripts run, a browser keeps what is in <noscript> as text, which is far quicker to load than elements.
function unpack() {
  const packed = document.getElementById(location.hash.slice(1))?.querySelector(":scope > noscript");
  if (packed) packed.outerHTML = packed.textContent;
}
addEventListener("hashchange", unpack);
addEventListener("DOMContentLoaded", unpack);
