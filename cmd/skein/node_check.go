package main

import (
	"io"

	"github.com/skeinmq/skein/config"
)

// check does what --check or --check-files asks for.
func (c *nodeCommand) check(std *streams, file *config.File, options config.Options) error {
	std.warn(file.Warnings(options)...)
	err := file.Check(options)
	if err == nil && c.CheckFiles {
		var warnings []error
		warnings, err = file.CheckFiles(options)
		std.warn(warnings...)
	}
	if err != nil {
		return lastMistake(std, err)
	}
	_, err = io.WriteString(std.out, file.Summary())
	return err
}
