package hadoop

import (
	"context"
	"testing"

	"icebroker/backends"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

type countedReads struct {
	storage.Directories
	reads int
}

func (c *countedReads) Read(ctx context.Context, name string) ([]byte, error) {
	c.reads++
	return c.Directories.Read(ctx, name)
}

func TestASurveyReadsOnlyTheFileThatChanged(t *testing.T) {
	b, _ := local(t)
	counted := &countedReads{Directories: b.files.Directories}
	b.files.Directories = counted
	surveyor, known := b.Surveyor(backends.OpenGate), ""
	readsOfAPass := func() int {
		counted.reads = 0
		for sighting, err := range surveyor.Survey(b.ctx, model.Namespace{"db"}) {
			b.NoError(err)
			_, known, err = surveyor.Examine(b.ctx, sighting, known)
			b.NoError(err)
		}
		return counted.reads
	}
	b.Equal(1, readsOfAPass())
	b.Zero(readsOfAPass())
	b.NoError(b.set("k", "v"))
	b.Equal(1, readsOfAPass())
}
