package sink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	longestRetryAfter = 5 * time.Minute
	// answerBytes of an answer are read, so that its connection can serve again,
	// and quotedRunes go into an error.
	answerBytes, quotedRunes = 64 << 10, 200
	// shortestSecret keeps words such as "v1" readable in an answer.
	shortestSecret = 6
)

var (
	headerName  = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
)

// An endpoint makes single requests, and judges their answers.
type endpoint struct {
	url    string
	shown  string // the scheme and host
	header http.Header
	client http.Client
	// secrets blanks what an answer may echo of the URL and the headers.
	secrets *strings.Replacer
}

func newEndpoint(address string, options WebhookOptions) (*endpoint, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("a webhook needs a URL such as https://HOST/PATH, with special characters escaped") // err would quote it
	}
	e := &endpoint{url: address, shown: u.Scheme + "://" + u.Host, header: http.Header{}, client: http.Client{
		Transport: options.Transport,
		// The client would follow most with a GET, whose success says nothing of the row.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for name, values := range options.Header {
		if !headerName.MatchString(name) {
			return nil, errors.New("the name of a webhook's header must be one word, such as Authorization")
		}
		for _, value := range values {
			if !headerValue.MatchString(value) {
				return nil, fmt.Errorf("the webhook's header %s has a line end or another control character; remove it", name)
			}
			e.header.Add(name, value)
		}
	}
	if e.header.Get("Idempotency-Key") != "" {
		return nil, errors.New("a webhook sets the header Idempotency-Key itself; leave it out")
	}
	e.secrets = blankSecrets(u, e.header)
	contentType := "application/json"
	if options.RowsPerRequest > 0 {
		contentType = "application/x-ndjson"
	}
	e.header.Set("Content-Type", cmp.Or(e.header.Get("Content-Type"), contentType))
	e.header.Set("User-Agent", cmp.Or(e.header.Get("User-Agent"), "weir"))
	return e, nil
}

func blankSecrets(u *url.URL, header http.Header) *strings.Replacer {
	password, _ := u.User.Password()
	texts := []string{u.User.Username(), password, u.Path, u.EscapedPath(), u.RawQuery}
	for _, values := range u.Query() {
		texts = append(texts, values...)
	}
	for _, values := range header {
		texts = append(texts, values...)
	}
	words := strings.FieldsFunc(strings.Join(texts, " "), func(r rune) bool { return strings.ContainsRune(" /&=", r) })
	slices.SortFunc(words, func(a, b string) int { return len(b) - len(a) }) // one may start with another
	var pairs []string
	for _, word := range words {
		if len(word) >= shortestSecret {
			pairs = append(pairs, word, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}

func (e *endpoint) post(ctx context.Context, key string, body []byte) error {
	// A transport may still read the body after the answer has come.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(bytes.Clone(body)))
	if err != nil {
		return permanent("cannot make a request to %s", e.shown)
	}
	request.Header, request.Host = e.header.Clone(), cmp.Or(e.header.Get("Host"), request.Host)
	request.Header.Set("Idempotency-Key", key)
	response, err := e.client.Do(request)
	if withURL, is := errors.AsType[*url.Error](err); is {
		err = withURL.Err
	}
	if err != nil {
		return fmt.Errorf("posting to %s: %w", e.shown, err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, answerBytes)) // the status decides
	return e.judge(response, string(text))
}

func (e *endpoint) judge(response *http.Response, text string) error {
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	answer := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.shown, status, http.StatusText(status)))
	if status/100 == 3 { // its text would hold the other URL
		return permanent("%s, and a webhook follows no redirect; give it the final URL", answer)
	}
	if text = strings.TrimSpace(e.secrets.Replace(text)); text != "" {
		answer += fmt.Sprintf(": %.*q", quotedRunes, text)
	}
	switch {
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500:
		return busyError{errors.New(answer), retryAfter(response.Header.Get("Retry-After"))}
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return permanent("%s; check the token or the headers, and run the job again", answer)
	case status == http.StatusRequestEntityTooLarge:
		return permanent("%s; send fewer rows in a request, or raise the endpoint's limit", answer)
	}
	return permanent("%s; check the URL, or have the endpoint take the row with a 2xx, and run the job again", answer)
}

// retryAfter reads seconds or a date, and gives 0 for anything else.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, uint64(longestRetryAfter/time.Second))) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(time.Until(date), longestRetryAfter)
	}
	return 0
}
