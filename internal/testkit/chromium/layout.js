// Lists what does not fit on the page; see ExpectFits.
(() => {
  /** @type {Set<string>} */ const faults = new Set();
  const width = document.documentElement.clientWidth, slack = 1.5;
  if (document.documentElement.scrollWidth > width) faults.add(`the page is ${document.documentElement.scrollWidth} wide`);

  /** @param {Element} element @param {DOMRect} text @returns {string} */
  function faultOf(element, text) {
    const shape = element.closest('svg g')?.querySelector('rect')?.getBoundingClientRect();
    if (shape && text.width > shape.width) return 'spills out of its shape';
    for (let /** @type {?Element} */ parent = element; parent; parent = parent.parentElement) {
      const style = getComputedStyle(parent), box = parent.getBoundingClientRect();
      if (parent.matches('.pans, .unseen') || style.textOverflow === 'ellipsis' && parent.closest('[title]')) return '';
      if (['inline', 'contents'].includes(style.display) || parent instanceof SVGElement) continue;
      const hangingSpace = style.whiteSpace === 'pre-wrap' ? parseFloat(style.fontSize) : 0;
      if (text.right > box.right + slack + hangingSpace || text.left < box.left - slack) {
        return style.overflowX === 'visible' ? 'spills out' : 'is clipped';
      }
    }
    return '';
  }

  const texts = document.createTreeWalker(document.querySelector('dialog:modal') ?? document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const element = texts.currentNode.parentElement, text = texts.currentNode.textContent?.trim() ?? '';
    if (!text || !element?.checkVisibility({ visibilityProperty: true }) || element.closest('textarea, option, .unseen')) continue;
    const range = new Range();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect(), lines = new Set([...range.getClientRects()].map(line => line.top)).size;
    const fault = box.width && faultOf(element, box) ||
      lines > 1 && /^[-\d,.]+$/.test(text) && 'is a number broken over lines' ||
      lines > 3 && box.width < 70 && 'is crushed';
    if (fault) faults.add(`${element.closest('[id]')?.id} ${element.localName}: "${text.slice(0, 40)}" ${fault}`);
  }
  return [...faults].slice(0, 10);
})()
