package job

import (
	"context"

	"github.com/roster/roster/internal/dataset"
)

// Backup asks for a copy of the store in a folder, whose path is absolute.
type Backup struct{ Dir string }

// Backup holds up nothing but a swap.
func (j *Job) Backup(ctx context.Context, req Backup) (dataset.Saved, error) {
	j.long.RLock()
	defer j.long.RUnlock()
	return j.Dataset.Backup(ctx, req.Dir)
}
