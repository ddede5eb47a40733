// Command chokepoint administers Chokepoint, and runs it on a laptop.
package main

import (
	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/internal/dev"
)

func main() { cli.Main("chokepoint", dev.Command()) }
