package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

const scrapeTimeout = 5 * time.Second

// NewCollector returns the weir_* metrics of store, for a program that has a
// registry of its own. They are computed when scraped, and cost nothing until
// then. To register several stores, give each a label with
// prometheus.WrapRegistererWith.
func NewCollector(store *weir.Store) prometheus.Collector { return collector{backend.Of(store)} }

func metricsHandler(store *weir.Store) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(store), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 16})
}

// A family is the metrics of one kind of thing.
type family[T any] struct {
	labelNames []string
	labels     func(T) []string
	metrics    []metric[T]
}

// A metric is a counter if its name ends in _total, and else a gauge.
type metric[T any] struct {
	name, help string
	value      func(T) float64
}

func (f family[T]) describe(out chan<- *prometheus.Desc) {
	for _, m := range f.metrics {
		out <- prometheus.NewDesc(m.name, m.help, f.labelNames, nil)
	}
}

func (f family[T]) collect(out chan<- prometheus.Metric, items ...T) {
	for _, m := range f.metrics {
		desc, kind := prometheus.NewDesc(m.name, m.help, f.labelNames, nil), prometheus.GaugeValue
		if strings.HasSuffix(m.name, "_total") {
			kind = prometheus.CounterValue
		}
		for _, item := range items {
			out <- prometheus.MustNewConstMetric(desc, kind, m.value(item), f.labels(item)...)
		}
	}
}

type collector struct{ store backend.Monitor }

func (collector) Describe(out chan<- *prometheus.Desc) {
	storeMetrics.describe(out)
	streamMetrics.describe(out)
	consumerMetrics.describe(out)
	receiverMetrics.describe(out)
	jobMetrics.describe(out)
	watermarkMetrics.describe(out)
	holderMetrics.describe(out)
	memberMetrics.describe(out)
	out <- processingTime
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var members []backend.MemberStatus
	info, jobs, err := backend.Status(ctx, c.store)
	if err == nil {
		members, err = backend.AskMembers(ctx, c.store, &info)
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(processingTime, err)
		return
	}
	storeMetrics.collect(out, info)
	streamMetrics.collect(out, info.Streams...)
	consumerMetrics.collect(out, info.Consumers...)
	receiverMetrics.collect(out, receiversAmong(info.Sources)...)
	jobMetrics.collect(out, jobs...)
	watermarks := watermarksOf(jobs)
	watermarkMetrics.collect(out, watermarks...)
	holderMetrics.collect(out, watermarks...)
	memberMetrics.collect(out, members...)
	for _, job := range jobs {
		totals, buckets := job.Activity.Totals, map[float64]uint64{}
		for i, bound := range backend.ProcessingBounds {
			buckets[bound.Seconds()] = totals.Buckets[i]
		}
		out <- prometheus.MustNewConstHistogram(processingTime, totals.Batches, totals.Processing.Seconds(), buckets, job.Record.Name)
	}
}

func watermarksOf(jobs []backend.JobStatus) (all []jobWatermark) {
	for _, job := range jobs {
		for _, w := range job.Activity.Watermarks {
			all = append(all, jobWatermark{job.Record.Name, w})
		}
	}
	return all
}

// receiversAmong leaves out the sources that have only a cursor. A label must
// be UTF-8 and unique, which a path need not be.
func receiversAmong(sources []backend.SourceStatus) (receivers []backend.SourceStatus) {
	seen := map[[2]string]bool{}
	for _, s := range sources {
		s.Name = strings.ToValidUTF8(s.Name, "\uFFFD")
		if labels := [2]string{s.Stream, s.Name}; s.State != "" && !seen[labels] {
			seen[labels] = true
			receivers = append(receivers, s)
		}
	}
	return receivers
}
