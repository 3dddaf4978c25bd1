package console

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"icebroker/broker/inspect"
)

func TestAChartIsSmallAndKeepsItsSpikes(t *testing.T) {
	points := make([]point, 100_000)
	for i := range points {
		points[i] = point{float64(i), 50}
	}
	points[31_234].y, points[71_234].y, points[5].y = 100, 0, math.NaN()
	drawn := newChart("Rows", points, false, count)
	assert.Less(t, strings.Count(drawn.Line, " "), 4*chartColumns)
	assert.Contains(t, drawn.Line, " 312,6.0 ")
	assert.Contains(t, drawn.Line, " 712,98.0 ")
	assert.Equal(t, []string{"50", "100"}, []string{drawn.Value, drawn.Peak})
}

func TestAnIntervalWithoutRequestsHasNoLatency(t *testing.T) {
	// Totals that are added up in another order differ in their last bits.
	charts := trafficCharts([]inspect.Traffic{{Length: time.Second, Requests: 4, Failures: 1, Seconds: 0.05}, {Length: time.Second, Seconds: -1e-18}})
	assert.Equal(t, []string{"0", "12.5 ms", "1"}, []string{charts[0].Value, charts[1].Value, charts[2].Value})
}
