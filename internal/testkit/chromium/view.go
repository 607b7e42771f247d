package chromium

import (
	_ "embed" // for layout.js
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Phone makes the viewport 375 by 700.
func (b *Tab) Phone() {
	b.t.Helper()
	b.resize(375, 700)
}

// Desktop makes the viewport 1280 by 900.
func (b *Tab) Desktop() {
	b.t.Helper()
	b.resize(1280, 900)
}

func (b *Tab) resize(width, height int64) {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(width, height))
	b.Await(fmt.Sprint("innerWidth === ", width))
}

//go:embed layout.js
var layoutFaults string

// Misfits lists what ExpectFits would find now.
func (b *Tab) Misfits() []string { return Evaluate[[]string](b, layoutFaults) }

// ExpectFits fails if something reaches beyond the viewport's width, or if text is clipped,
// spills out of its box or is crushed into a narrow column. An element of the class pans
// may scroll sideways, and text may end in an ellipsis if it has a title.
func (b *Tab) ExpectFits() {
	b.t.Helper()
	var faults []string
	for deadline := time.Now().Add(patience / 8); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) { // a chart follows a resize
		if faults = b.Misfits(); len(faults) == 0 {
			return
		}
	}
	b.t.Errorf("the page does not fit: %q", faults)
}

// ExpectOnScreen waits until the top of an element can be seen without scrolling.
func (b *Tab) ExpectOnScreen(selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`(e => {
		const box = e.getBoundingClientRect();
		return e.contains(document.elementFromPoint(box.left + box.width / 2, box.top + Math.min(box.height / 2, 16)));
	})(document.querySelector(%q))`, selector))
}

// Screenshot saves the whole page as name.png in the directory $WEIR_SCREENSHOTS, if that is set.
func (b *Tab) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("WEIR_SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.check(err)
		b.check(os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600))
	}
}

// Download clicks an element, and returns the name and content of the file that the browser then saves.
func (b *Tab) Download(selector string) (name, content string) {
	b.t.Helper()
	dir := b.t.TempDir()
	saving := browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir}
	_, err := chromedp.Call(b.ctx, browser.SetDownloadBehavior, saving)
	b.check(err)
	b.Do(chromedp.Click(selector))
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		files, err := os.ReadDir(dir)
		b.check(err)
		if len(files) == 1 && files[0].Name()[0] != '.' && filepath.Ext(files[0].Name()) != ".crdownload" {
			saved, err := os.ReadFile(filepath.Join(dir, files[0].Name()))
			b.check(err)
			return files[0].Name(), string(saved)
		}
	}
	b.t.Fatalf("a click on %s saved no file", selector)
	return "", ""
}

// InZone puts the browser in a time zone, such as Asia/Tokyo. Call it before the page is loaded.
func (b *Tab) InZone(name string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name})
	b.check(err)
}

// ColorScheme makes the browser prefer "dark" or "light".
func (b *Tab) ColorScheme(name string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	b.check(err)
}
