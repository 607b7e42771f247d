package watermark

import "testing"

func TestProgressDoubtsJumps(t *testing.T) {
	const start, step, jump = 1_000_000, 1000, 100
	guard := Guard{Jump: jump, Quiet: 5000}
	for name, c := range map[string]struct {
		batches [][]int64
		want    int64
	}{
		"a first date near the present":      {[][]int64{{start - jump}}, start - jump},
		"a first date in old data":           {[][]int64{{start - jump - 1}}, Before},
		"that date and one witness":          {[][]int64{{10, 20}}, 20},
		"a wrong first date":                 {[][]int64{{9000, 10, 20}}, 20},
		"steps of just a jump":               {[][]int64{{0, 0, 100, 200}}, 200},
		"a step beyond that":                 {[][]int64{{0, 0, 101}}, 0},
		"the pace of batch time":             {[][]int64{{0, 0}, nil, {2100}}, 2100},
		"more than that pace":                {[][]int64{{0, 0}, nil, {2101}}, 0},
		"a wrong date in a backlog":          {[][]int64{{0, 0}, nil, {1, 2000, 2}}, 2},
		"a wrong date at a backlog's end":    {[][]int64{{0, 0}, nil, {1, 2000}}, 1},
		"the present before old data":        {[][]int64{{start, 10, 20}}, 20},
		"three witnesses":                    {[][]int64{{0, 0, 9000, 9001}, {9002, 9003}}, 0},
		"four witnesses":                     {[][]int64{{0, 0, 9000, 9001}, {9002, 9003, 8990}}, 9003},
		"a wrong date among the witnesses":   {[][]int64{{0, 0, 9000, 9001, 9002, 9003, 70000}}, 9003},
		"an event that goes back":            {[][]int64{{0, 0, 9000, 9001, 9002, 9003, 5, 9004}}, 5},
		"a straggler, which refutes nothing": {[][]int64{{0, 0, 9000, 9001, 9002, 9003, -101, 9004}}, 9004},
		"4 s of quiet":                       {[][]int64{{0, 0, 9000}, nil, nil, nil, nil}, 0},
		"5 s of quiet":                       {[][]int64{{0, 0, 9000}, nil, nil, nil, nil, nil}, 9000},
		"an event within 5 s":                {[][]int64{{0, 0, 9000}, nil, nil, nil, nil, {5}}, 5},
		"an event after 5 s":                 {[][]int64{{0, 0, 9000}, nil, nil, nil, nil, nil, {5}}, 9000},
	} {
		p, now := Progress{Greatest: Before}, int64(0)
		for i, times := range c.batches {
			if now = start + int64(i)*step; len(times) > 0 {
				p.Begin(now, now, step, guard)
			}
			for _, at := range times {
				p.See(at)
			}
			if len(times) > 0 {
				p.End()
			}
		}
		if got := p.GreatestAt(now, guard); got != c.want {
			t.Errorf("%s: the greatest time is %d, want %d", name, got, c.want)
		}
	}
}
