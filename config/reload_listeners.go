package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/socket"
)

// A runningListener is the STOMP or the AMQP listener.
type runningListener struct {
	// section is from the latest version of the file in which the listener was switched on.
	section     *listenerSection
	settings    trust.Settings
	reconfigure func(trust.Settings) (ended int, _ error)
}

// listenerSection returns the section of the named listener, which may be empty, and the
// endpoints that the listener binds.
func (f *File) listenerSection(name string, o *Options) (*listenerSection, []string) {
	if name == "stomp" {
		return f.stompSection().common(), f.Plan(*o).Stomp
	}
	return f.amqpSection().common(), f.Plan(*o).AMQP
}

// followsFile reports whether a listener runs, and the new file still has it.
func (r *reload) followsFile(name string) bool {
	_, bind := r.file.listenerSection(name, &r.options)
	return len(bind) > 0 && slices.ContainsFunc(r.inForce.listeners, func(l *runningListener) bool { return l.section.name == name })
}

// checkListeners returns the errors in the listeners' files that would stop a start, if the
// node's own endpoints had the settings in server.
func (f *File) checkListeners(o *Options, server socket.Config, warn func(error)) error {
	var errs []error
	for _, name := range []string{"stomp", "amqp"} {
		if section, bind := f.listenerSection(name, o); len(bind) > 0 {
			err := section.checkFiles()
			if err == nil {
				_, err = section.secure(server, bind, warn)
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// readListeners reads the listeners' files. wanted has the settings that the node's own
// endpoints would have after a restart.
func (r *reload) readListeners(wanted socket.Config) error {
	if err := r.file.checkListeners(&r.options, wanted, r.warn); err != nil {
		return err
	}
	for _, l := range r.inForce.listeners {
		section, bind := r.file.listenerSection(l.section.name, &r.options)
		if len(bind) == 0 {
			// The file no longer has the listener, but the listener runs until a restart,
			// and revoking a user must work until then.
			section = l.section
		}
		server, err := r.cfg.Server, section.checkFiles()
		if err == nil {
			server, err = section.inherit(server, func(error) {}) // secure has warned
		}
		switch {
		case err != nil && len(bind) > 0:
			return err
		case err != nil: // its files may have gone with its section
			r.warn(fmt.Errorf("the listener keeps its users and certificates until the restart: %w", err))
			r.listeners = append(r.listeners, l.settings)
			continue
		}
		next, kept := l.settings.Successor(listenerSettings(server))
		r.listeners = append(r.listeners, next)
		r.hold(section.name, kept)
	}
	return nil
}

func listenerSettings(server socket.Config) trust.Settings {
	return trust.Settings{Authorize: server.Authorize, TLS: server.TLS}
}

func (r *reload) switchListeners() {
	for i, l := range r.inForce.listeners {
		ended, err := l.reconfigure(r.listeners[i])
		if err != nil { // Successor has left nothing to refuse
			r.warn(err)
			continue
		}
		l.settings = r.listeners[i]
		r.report.Disconnected += ended
		if section, bind := r.file.listenerSection(l.section.name, &r.options); len(bind) > 0 {
			l.section = section
		}
	}
}
