package airflow

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/importer/airflow/jinja"
	"taierd/internal/importer/workflow"
	"taierd/internal/task"
)

// term is what an expression of a template comes to. It is nil if that cannot be translated.
type term interface{ isTerm() }

type (
	// words is a string. It may hold marks.
	words string
	whole int
	// dotted is the name of an object or a function of Airflow's, such as macros.ds_add.
	dotted string
	// param is one of params, or an entry of one.
	param struct {
		name string
		value
	}
	// method is one that has yet to be called.
	method struct {
		of   term
		name string
	}
	// call holds the arguments of one.
	call struct {
		args     []term
		keywords map[string]term
	}
)

func (words) isTerm()    {}
func (whole) isTerm()    {}
func (dotted) isTerm()   {}
func (param) isTerm()    {}
func (method) isTerm()   {}
func (moment) isTerm()   {}
func (dateText) isTerm() {}
func (span) isTerm()     {}

// print returns the text that Jinja would write.
func (r *renderer) print(t term) (_ string, isKnown bool) {
	switch t := t.(type) {
	case words:
		return string(t), true
	case whole:
		return strconv.Itoa(int(t)), true
	case param:
		text, isScalar := t.scalar()
		r.fail(workflow.CheckSource(text))
		if !isScalar || r.err != nil {
			return "", false
		}
		if !r.op.task.Workflow.IsScheduled() {
			r.op.task.Differs(differsParams)
		}
		return r.op.task.Param(t.name, text), true
	case moment:
		if r.op.dag.isAirflow2 && !t.isDate {
			r.op.task.Differs(differsDatetime)
		}
		return r.print(t.iso(" "))
	case dateText:
		return t.write(r.op.task)
	}
	return "", false
}

func (r *renderer) evaluate(e *jinja.Expr) term {
	if e == nil || (e.Kind == jinja.Name || e.Kind == jinja.Filter) && slices.Contains(r.op.dag.OwnNames, e.Text) {
		return nil
	}
	switch e.Kind {
	case jinja.String:
		return words(e.Text)
	case jinja.Integer:
		return whole(e.Number)
	case jinja.Name:
		return r.lookUp(e.Text)
	case jinja.Attribute:
		return r.attribute(r.evaluate(e.Of), e.Text)
	case jinja.Call:
		return r.call(r.evaluate(e.Of), r.arguments(e))
	case jinja.Filter:
		return r.filter(r.evaluate(e.Of), e.Text, r.arguments(e))
	case jinja.Slice:
		if text, isDate := r.evaluate(e.Of).(dateText); isDate {
			return text.slice(e.Args[0], e.Args[1])
		}
	case jinja.Operation:
		return r.operate(r.evaluate(e.Of), e.Text, r.evaluate(e.Args[0]))
	}
	return nil
}

func (r *renderer) arguments(e *jinja.Expr) call {
	c := call{keywords: map[string]term{}}
	for _, argument := range e.Args {
		c.args = append(c.args, plainTerm(r.evaluate(argument)))
	}
	for name, argument := range e.Keywords {
		c.keywords[name] = plainTerm(r.evaluate(argument))
	}
	return c
}

// plainTerm returns the value of a param that is computed with.
func plainTerm(t term) term {
	p, isParam := t.(param)
	if !isParam {
		return t
	}
	if number, isWhole := decode[int32](p.value); isWhole {
		return whole(number)
	}
	if text, isText := p.text(); isText && !workflow.HasValues(text) && !task.IsCredential(p.name, text) {
		return words(text)
	}
	return nil
}

// argument returns one by its place or its name. The result is nil if it was not given.
func (c call) argument(place int, name string) term {
	if place < len(c.args) {
		return c.args[place]
	}
	return c.keywords[name]
}

func (c call) count() int { return len(c.args) + len(c.keywords) }

// lookUp gives a name of the context, which may have dots.
func (r *renderer) lookUp(name string) term {
	op := r.op
	switch name {
	case "dag.dag_id", "dag_run.dag_id", "ti.dag_id", "task.dag_id", "task_instance.dag_id":
		return words(op.dag.ID)
	case "task.task_id", "ti.task_id", "task_instance.task_id":
		return words(op.id)
	case "task.owner":
		return words(cmp.Or(op.text("owner"), "airflow"))
	case "task_instance_key_str":
		return r.operate(words(op.dag.ID+"__"+op.id+"__"), "~", r.lookUp("ds_nodash"))
	case "params":
		return dotted(name)
	}
	if date := op.dag.dateNamed(strings.TrimPrefix(name, "dag_run.")); date != nil {
		return date
	}
	if key, isVariable := strings.CutPrefix(name, "var.value."); isVariable && key != "get" {
		return r.variable(key)
	}
	if parts := strings.Split(name, "."); len(parts) == 3 && parts[0] == "conn" && slices.Contains(connectionParts, parts[2]) {
		return words(op.task.Setting(parts[1]+"_"+parts[2], "the "+parts[2]+" of Airflow's connection "+parts[1]))
	}
	return dotted(name)
}

var connectionParts = []string{"host", "port", "schema", "login", "password"}

func (r *renderer) variable(key string) term {
	return words(r.op.task.Setting(key, "Airflow's variable "+key))
}

func (r *renderer) attribute(of term, name string) term {
	switch of := of.(type) {
	case dotted:
		if of == "params" && name != "get" {
			return r.param(name)
		}
		return r.lookUp(string(of) + "." + name)
	case param:
		if entries, isDict := of.dict(); isDict {
			return param{name: of.name + "_" + name, value: entries[name]}
		}
		return r.attribute(plainTerm(of), name)
	case moment:
		if field := of.field(name); field != nil {
			return field
		}
	case nil:
		return nil
	}
	return method{of: of, name: name}
}

func (r *renderer) param(name string) param {
	params := paramsOf(r.op.dag.Params)
	maps.Copy(params, paramsOf(r.op.fields["params"]))
	return param{name: name, value: params[name]}
}

func (r *renderer) call(function term, c call) term {
	if m, isMethod := function.(method); isMethod {
		return r.callMethod(m, c)
	}
	name, _ := function.(dotted)
	key, hasKey := c.argument(0, "key").(words)
	switch name {
	case "macros.ds_add":
		return addDays(c.argument(0, "ds"), c.argument(1, "days"))
	case "macros.ds_format":
		return reformat(c.argument(0, "ds"), c.argument(1, "input_format"), c.argument(2, "output_format"))
	case "macros.timedelta":
		return spanOf(c, "days", "seconds")
	case "macros.dateutil.relativedelta.relativedelta":
		return spanOf(c)
	case "var.value.get":
		if hasKey && c.count() == 1 {
			return r.variable(string(key))
		}
	case "params.get":
		if found := r.param(string(key)); found.raw != nil {
			return found
		}
		if usual, isText := c.argument(1, "").(words); isText {
			return words(r.op.task.Hide(string(key), string(usual), false))
		}
		return c.argument(1, "")
	}
	return nil
}

func (r *renderer) callMethod(m method, c call) term {
	if at, isMoment := m.of.(moment); isMoment {
		return at.call(m.name, c, r.op.dag.workflow.Timing.Timezone, r.now)
	}
	if m.name == "replace" || m.name == "upper" || m.name == "lower" {
		return r.filter(m.of, m.name, c)
	}
	return nil
}

func (r *renderer) filter(of term, name string, c call) term {
	if at, isMoment := of.(moment); isMoment && c.count() == 0 && name != "string" {
		return at.filtered(name)
	}
	old, hasOld := c.argument(0, "").(words)
	replacement, hasReplacement := c.argument(1, "").(words)
	replaces := name == "replace" && hasOld && hasReplacement && c.count() == 2 && !workflow.HasValues(string(old+replacement))
	if date, isDate := of.(dateText); isDate && replaces {
		return date.replace(string(old), string(replacement))
	}
	if name == "string" {
		return r.operate(of, "~", words(""))
	}
	text, isText := plainTerm(of).(words)
	switch {
	case !isText || workflow.HasValues(string(text)):
	case replaces:
		return words(strings.ReplaceAll(string(text), string(old), string(replacement)))
	case name == "upper":
		return words(strings.ToUpper(string(text)))
	case name == "lower":
		return words(strings.ToLower(string(text)))
	}
	return nil
}

func (r *renderer) operate(left term, sign string, right term) term {
	direction := map[string]int{"+": 1, "-": -1}[sign]
	at, isMoment := left.(moment)
	length, isSpan := right.(span)
	a, leftIsWhole := plainTerm(left).(whole)
	b, rightIsWhole := plainTerm(right).(whole)
	switch {
	case direction != 0 && isMoment && isSpan:
		return at.add(length.times(direction))
	case direction != 0 && leftIsWhole && rightIsWhole:
		return a + b*whole(direction)
	case sign == "~", sign == "+" && isString(left) && isString(right):
		start, startIsKnown := r.print(left)
		end, endIsKnown := r.print(right)
		if startIsKnown && endIsKnown {
			return words(start + end)
		}
	}
	return nil
}

func isString(t term) bool {
	date, isDate := t.(dateText)
	_, isWords := plainTerm(t).(words)
	return isWords || isDate && !date.isNumber
}
