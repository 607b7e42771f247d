package replay

import (
	"net/http"
	"testing"

	"go.uber.org/goleak"

	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	pagetest.Fixture
	service *service
}

func newFixture(t *testing.T, l limits) fixture {
	d := newService(pagetest.NewSite(t), l)
	return fixture{pagetest.Fixture{Site: d.Site, T: t, Routes: d.routes()}, d}
}

func post(form string) *http.Request { return pagetest.Post("replay", form) }
