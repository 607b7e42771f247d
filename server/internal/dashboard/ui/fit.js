// Stacks the cells of a table whose columns do not fit side by side, so that no value is cut off or crushed.

const narrowColumn = 180, manyLines = 3.5;
/** On a wider screen, a table of the class pans scrolls sideways instead. */
const phone = matchMedia('(max-width: 760px)');

/** @param {Element} cell */
function isCrushed(cell) {
  if (cell.clientWidth >= narrowColumn) return false;
  const range = new Range();
  range.selectNodeContents(cell);
  return range.getBoundingClientRect().height > manyLines * parseFloat(getComputedStyle(cell).lineHeight);
}

/** @param {Element} frame */
const isTight = frame => frame.scrollWidth > frame.clientWidth || [...frame.querySelectorAll('td:is(.text, .long)')].some(isCrushed);

/** A table stays stacked until the width changes, or it would flip with each figure that gains or loses a digit. @param {Element} root */
export function keepTablesFitting(root) {
  const fit = () => {
    for (const frame of root.querySelectorAll('.stackable:not([data-stacked])')) {
      if (frame.matches('.pans') && !phone.matches) continue;
      if (frame.clientWidth && isTight(frame)) frame.toggleAttribute('data-stacked');
    }
  };
  new MutationObserver(fit).observe(root, { subtree: true, childList: true, attributeFilter: ['hidden', 'open'] });
  let width = innerWidth;
  addEventListener('resize', () => {
    if (width === innerWidth) return;
    width = innerWidth;
    for (const frame of root.querySelectorAll('[data-stacked]')) frame.removeAttribute('data-stacked');
    fit();
  });
}
