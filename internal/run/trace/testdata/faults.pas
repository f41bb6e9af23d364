{ Faults in the way that the input's first byte says. With EXCEPTIONS, a fault becomes an exception. }
program faults;
{$mode objfpc}
{$ifdef EXCEPTIONS} uses SysUtils; {$endif}
var
  input: file of char;
  way, variant: char;
  p: ^integer;
begin
  assign(input, paramstr(1));
  filemode := 0;
  reset(input);
  read(input, way, variant);
  p := pointer(ptruint(ord(variant)));
  if way = 'a' then p^ := 1;
  if way = 'b' then writeln(p^);
{$ifdef EXCEPTIONS}
  if way = 'y' then raise Exception.Create('not a fault');
  if way = 'z' then try p^ := 1; except end;
{$endif}
end.
