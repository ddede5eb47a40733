// Command kubectl-chokepoint is the chokepoint command as a kubectl plugin.
package main

import (
	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/internal/dev"
)

func main() { cli.Main("kubectl chokepoint", dev.Command()) }
