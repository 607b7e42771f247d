package overview

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct{ pagetest.Fixture }

func newFixture(t *testing.T) fixture { return fixture{pagetest.New(t, Routes)} }
