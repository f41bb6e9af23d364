// Package slurm runs commands as the tasks of Slurm job arrays, and says how each ended. Slurm does all the scheduling.
package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// commandPatience is how long one of Slurm's commands may take. They retry by themselves while the controller is busy.
const commandPatience = 5 * time.Minute

// harmful lists the starts of the variables that change what Slurm's commands show or do in ways that break following a job.
// The other SBATCH_ variables, such as the account and the partition, are the user's to set.
var harmful = []string{
	"SQUEUE_", "SCANCEL_", "SCONTROL_",
	"SBATCH_ARRAY_INX=", "SBATCH_ERROR=", "SBATCH_EXPORT=", "SBATCH_NO_REQUEUE=", "SBATCH_OUTPUT=", "SBATCH_WAIT=",
}

func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return slices.ContainsFunc(harmful, func(start string) bool { return strings.HasPrefix(setting, start) })
	})
}

// command runs one of Slurm's commands to its end. Ctrl-C does not reach it, since a submission that was cut short
// could leave a job whose id no one knows.
func command(input, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandPatience)
	defer cancel()
	var out, said bytes.Buffer
	c := exec.CommandContext(ctx, name, args...)
	c.Env = environment()
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader(input), &out, &said
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err := c.Run()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not installed; install the package slurm-client, or leave out --slurm", name)
	}
	if err != nil {
		return "", fmt.Errorf("%s failed: %s", name, cmp.Or(strings.TrimSpace(said.String()), err.Error()))
	}
	return strings.TrimSpace(out.String()), nil
}
