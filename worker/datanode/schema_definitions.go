package datanode

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	idl "github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
)

// The type of updateTemplate.
const (
	templateSet = iota
	templateUnset
	templatePending
	templateCommit
	templateExtend
)

const statusTemplateNotSet = 513

var (
	iotdbTypes = map[string]string{"INT32": "integer", "INT64": "bigint", "FLOAT": "real", "DOUBLE": "double precision"}
	// typeSyntax lets nothing but the name of a type into a statement.
	typeSyntax = regexp.MustCompile(`^\w[\w ]{0,63}(\(\d+(, ?\d+)?\)[\w ]{0,63})?(\[\])*$`)
)

// deviceName returns the SQL of the name that a path has.
func deviceName(path string) (string, error) {
	schema, name, err := devicePath(path)
	return sqltext.Name(schema, name), err
}

func (n *node) updateTemplate(ctx context.Context, request *idl.TUpdateTemplateReq) (rpc.Message, error) {
	if request.Edit != nil {
		return n.editSchemaRegion(ctx, request.Edit)
	}
	if request.Type < templateSet || request.Type > templateExtend {
		return schemaStatus(sqlerr.New(sqlerr.InvalidParameterValue, "type must be from 0 to 4, not %d", request.Type)), nil
	}
	var template pb.Template
	if err := codec.UnmarshalSchema(request.TemplateInfo, &template); err != nil {
		return schemaStatus(err), nil
	}
	name, err := deviceName(template.Path)
	devices := make([]string, len(template.Devices))
	for i := 0; err == nil && i < len(devices); i++ {
		devices[i], err = deviceName(template.Devices[i])
	}
	if err != nil {
		return schemaStatus(err), nil
	}
	paths, err := parsePatterns(append([]string{template.Path}, template.Devices...)...)
	if err == nil {
		paths, err = paths.andBelow()
	}
	var known *pb.SchemaTree
	if err == nil {
		known, err = n.schemaTree(ctx, paths)
	}
	if err == nil {
		err = n.defineTemplate(ctx, request.Type, name, &template, known)
	}
	if err != nil {
		return schemaStatus(err), nil
	}
	if request.Type == templateUnset {
		if i := slices.IndexFunc(known.Devices, func(d *pb.Device) bool { return d.TemplateId != 0 && d.TemplateId != known.Templates[0].Id }); i >= 0 {
			return statusOf(statusTemplateNotSet, "%s has the template %s", known.Devices[i].Name, known.Devices[i].TemplatePath), nil
		}
	}
	return schemaStatus(n.setTemplate(ctx, request.Type, name, devices, known)), nil
}

// defineTemplate makes sure that the type exists with the given columns, and leaves it the
// only template of known if it did before.
func (n *node) defineTemplate(ctx context.Context, action int8, name string, template *pb.Template, known *pb.SchemaTree) error {
	known.Templates = slices.DeleteFunc(known.Templates, func(t *pb.Template) bool {
		other, _ := deviceName(t.Path)
		return other != name
	})
	var added []string
	for _, column := range template.Columns {
		if !typeSyntax.MatchString(column.Type) {
			return sqlerr.New(sqlerr.InvalidParameterValue, "%.100q, the type of %.100q, is not the name of a type", column.Type, column.Name)
		}
		if len(known.Templates) == 0 || !slices.ContainsFunc(known.Templates[0].Columns, func(c *pb.Measurement) bool { return c.Name == column.Name }) {
			added = append(added, sqltext.Name(column.Name)+" "+cmp.Or(iotdbTypes[column.Type], column.Type))
		}
	}
	switch {
	case len(known.Templates) == 0 && (len(added) == 0 || action == templateUnset):
		return sqlerr.New(sqlerr.UndefinedObject, "template %s does not exist", template.Path)
	case len(known.Templates) == 0:
		return n.call(ctx, "CREATE TYPE "+name+" AS ("+strings.Join(added, ", ")+")")
	case len(added) == 0:
		return nil
	case action != templateExtend:
		return sqlerr.New(sqlerr.DuplicateObject, "template %s exists without %s", template.Path, added[0]).WithHint("The type 4 adds to it.")
	}
	return n.call(ctx, "ALTER TYPE "+name+" ADD ATTRIBUTE "+strings.Join(added, " CASCADE, ADD ATTRIBUTE ")+" CASCADE")
}

// setTemplate goes device by device. A call that fails on one can be repeated.
func (n *node) setTemplate(ctx context.Context, action int8, name string, devices []string, known *pb.SchemaTree) (err error) {
	if action == templatePending {
		for _, d := range known.Devices {
			if has, _ := deviceName(d.TemplatePath); has != name {
				return sqlerr.New(sqlerr.DuplicateTable, "%s already has series", seriespath.Format(d.Schema, d.Name))
			}
		}
		return nil
	}
	typed := map[string]bool{}
	for _, d := range known.Devices {
		typed[sqltext.Name(d.Schema, d.Name)] = d.TemplateId != 0
	}
	for i := 0; err == nil && i < len(devices); i++ {
		switch isTyped, exists := typed[devices[i]]; {
		case action != templateUnset:
			if err = n.call(ctx, "CREATE TABLE "+devices[i]+" OF "+name); sqlerr.CodeOf(err) == sqlerr.DuplicateTable {
				err = n.call(ctx, "ALTER TABLE "+devices[i]+" OF "+name)
			}
		case isTyped || !exists:
			err = n.call(ctx, "ALTER TABLE "+devices[i]+" NOT OF")
		}
	}
	return err
}

func (n *node) alterView(ctx context.Context, request *idl.TAlterViewReq) (rpc.Message, error) {
	if request.Edit != nil {
		return n.editSchemaRegion(ctx, request.Edit)
	}
	if len(request.ViewBinaryList) != len(request.SchemaRegionIdList) {
		return schemaStatus(sqlerr.New(sqlerr.ProtocolViolation, "viewBinaryList must have an element for each region")), nil
	}
	return n.inEachRegion(request.SchemaRegionIdList, cluster.SchemaRegion, func(i int, route cluster.Route) error {
		var definitions pb.ViewDefinitions
		err := codec.UnmarshalSchema(request.ViewBinaryList[i], &definitions)
		for j := 0; err == nil && j < len(definitions.Views); j++ {
			err = n.replaceView(ctx, route, definitions.Views[j])
		}
		return err
	}), nil
}

func (n *node) replaceView(ctx context.Context, route cluster.Route, view *pb.ViewDefinitions_View) error {
	schema, name, err := devicePath(view.Path)
	if err != nil {
		return err
	}
	paths, err := parsePatterns(view.Path)
	if err != nil {
		return err
	}
	c, err := n.currentCopy(ctx, route)
	if err != nil {
		return err
	}
	part, err := n.part(ctx, c, cluster.DeviceKey, paths.Set)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(part.Devices, func(d *pb.Device) bool { return d.Name == name }) {
		return sqlerr.New(sqlerr.UndefinedTable, "region %d has no view %s", route.Region, view.Path)
	}
	_, err = n.worker.Execute(ctx, cluster.Statement{
		SQL: "CREATE OR REPLACE VIEW " + sqltext.Name(schema, name) + " AS " + view.Sql, Settings: map[string]string{"search_path": sqltext.Name(schema)},
	}, nil)
	return err
}
